#pragma once

#include <optional>

#include "libdecode/flow/episode.h"

namespace rocescope::diagnose {

// What the resends of one episode show of the requester's timer.
struct Timer {
  // It starts short and doubles. Such a NIC gives up after a total time, whatever the count.
  bool is_adaptive = false;
  // The wait that the QP's `timeout` sets, if the resends show it.
  std::optional<Nanoseconds> period;

  static Timer of(const flow::Episode& episode);
};

}  // namespace rocescope::diagnose
