#pragma once

#include "libdecode/diagnose/result.h"
#include "libdecode/flow/tracker.h"

namespace rocescope::diagnose {

// Bounds the memory of a capture that never ends. An idle connection is judged a last time, while its neighbours
// are still there as evidence, and then forgotten; if it wakes, it is followed as at the start of a capture.
class Retirement {
 public:
  static constexpr Nanoseconds kIdle = 120 * wire::kSecond;
  // Below this many halves nothing is retired, since a connection that wakes has lost its history.
  static constexpr std::size_t kLeastHeld = 1 << 15;
  static constexpr std::size_t kMostKept = 4096;  // Reports of retired connections with trouble.

  explicit Retirement(const site::Context* context) : context_(context) {}

  // Passes the packets on, and retires in between.
  void feed(flow::Tracker& tracker, std::span<const wire::Packet> packets);
  // Adds the retired connections to the tracker's last report.
  void complete(CaptureReport& report) &&;

 private:
  void sweep(flow::Tracker& tracker, Nanoseconds now);
  Finding note() const;

  const site::Context* context_;
  std::size_t next_sweep_ = kLeastHeld;
  CaptureReport kept_;
  std::array<std::uint64_t, 4> by_state_{};  // These two count all that were retired.
  Counters counters_;
};

}  // namespace rocescope::diagnose
