#pragma once

#include <cstdint>

#include "libdecode/base/time.h"

namespace rocescope::taps {

// What it means if a tap lacks a packet that the tap before it has.
struct Witness {
  // On the common clock. Outside this time, it demonstrably was not capturing.
  Nanoseconds from = INT64_MIN;
  Nanoseconds until = INT64_MAX;
  bool drops_packets = false;

  bool has_limits() const { return from != INT64_MIN || until != INT64_MAX; }

  // Whether the network lost it, on a connection that had trouble. Without a consequence, such as a resend, it may
  // only have escaped the capture, unless nothing else did.
  bool shows_loss(Nanoseconds time, bool had_consequence) const {
    return had_consequence ? from <= time && time <= until : !drops_packets && !has_limits();
  }
};

}  // namespace rocescope::taps
