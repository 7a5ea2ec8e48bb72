#include "libdecode/check/pace_check.h"

#include <algorithm>

namespace rocescope::check {
namespace {

constexpr std::uint32_t kWindowPackets = 16;
constexpr Nanoseconds kCloserCountsOnce = 3 * kMicrosecond;
constexpr Nanoseconds kLongestPause = 55 * kMicrosecond;  // After it, the rate may have recovered.
constexpr Nanoseconds kReactionTime = 5 * kMicrosecond;
// Below this, the application may hold the rate under what the cuts allow.
constexpr double kSlowestJudged = 5e9;
constexpr double kUnslowed = 0.9;

}  // namespace

void PaceCheck::on_cnp(Nanoseconds time) {
  if (cnps_ > 0 && time - last_cnp_ < kCloserCountsOnce) return;
  given_up_ = given_up_ || (cnps_ > 0 && time - last_cnp_ > kLongestPause);
  last_cnp_ = time;
  if (++cnps_ == kCnpsInRun) run_complete_ = time;
}

std::optional<PaceCheck::Paces> PaceCheck::on_data(const wire::Segment& packet, bool at_sender) {
  // Behind the queue that marks, packets come at the queue's pace and not at the sender's.
  given_up_ = given_up_ || (packet.congestion_experienced() && !at_sender);
  if (given_up_ || judged_) return std::nullopt;
  if (window_packets_++ == 0) {
    window_start_ = packet.time;
    window_bytes_ = 0;
    return std::nullopt;
  }
  window_bytes_ += packet.network_length;
  if (window_packets_ <= kWindowPackets) return std::nullopt;
  window_packets_ = 0;
  if (packet.time <= window_start_) return std::nullopt;
  const double pace = 8e9 * window_bytes_ / static_cast<double>(packet.time - window_start_);
  if (cnps_ == 0) fastest_ = std::max(fastest_, pace);
  if (cnps_ < kCnpsInRun || window_start_ < run_complete_ + kReactionTime || fastest_ < kSlowestJudged)
    return std::nullopt;
  judged_ = true;
  if (pace < kUnslowed * fastest_ || window_start_ - last_cnp_ > kLongestPause) return std::nullopt;
  return Paces{fastest_, pace};
}

}  // namespace rocescope::check
