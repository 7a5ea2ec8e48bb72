#pragma once

#include <cstdint>

#include "libdecode/flow/histogram.h"
#include "libdecode/flow/position.h"

namespace rocescope::flow {

// The congestion signals that concern what one half sends: its packets' CE marks, the CNPs that they draw,
// and how its pace responds.
class Congestion {
 public:
  void on_mark(Stamp packet);
  void on_cnp(Stamp cnp);
  // Called for each packet while it returns true, from the first mark or CNP on.
  bool on_packet(Nanoseconds time, std::uint32_t bytes);

  // Adds another half's figures.
  void merge(const Congestion& other);

  std::uint64_t marks = 0;
  std::uint64_t cnps = 0;
  std::uint64_t unanswered_marks = 0;  // Runs of marks that no CNP followed in time.
  FrameNumber first_mark = 0;
  FrameNumber first_cnp = 0;
  FrameNumber first_unanswered_mark = 0;
  Histogram mark_to_cnp;
  Histogram cnp_to_cut;

 private:
  // A receiver's CNP timer is at most some tens of microseconds; the rest allows for the path.
  static constexpr Nanoseconds kCnpDeadline = kMillisecond;
  // The pace is measured over this many packets, and counts as cut when it falls by a third.
  static constexpr std::uint32_t kPacePackets = 4;
  static constexpr double kCut = 1.5;
  static constexpr std::uint32_t kPacketsWatched = 256;

  Stamp waiting_mark_;
  Nanoseconds waiting_cnp_ = 0;
  Nanoseconds window_start_ = 0;
  std::uint64_t window_bytes_ = 0;
  std::uint32_t window_packets_ = 0;
  std::uint32_t packets_to_watch_ = 0;
  double pace_ = 0;  // Nanoseconds a byte, before the CNP.
};

}  // namespace rocescope::flow
