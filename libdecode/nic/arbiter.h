#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <queue>
#include <vector>

#include "libdecode/site/profile.h"

namespace rocescope::nic {

// Chooses which QP sends the next packet. `qp` numbers the QPs in order of creation.
class Arbiter {
 public:
  explicit Arbiter(const site::Profile& profile)
      : by_priority_(profile.arbiter == site::ArbiterPolicy::kFixedPriority),
        turn_length_(profile.arbiter == site::ArbiterPolicy::kReadyFirst ? UINT64_MAX : profile.arbiter_burst) {}

  // The QP has something to send. Saying so again changes nothing.
  void request(std::uint32_t qp, std::uint32_t qpn) {
    if (qp >= waiting_.size()) waiting_.resize(qp + 1);
    if (waiting_[qp] != 0) return;
    waiting_[qp] = 1;
    if (by_priority_) {
      lowest_qpn_.emplace(qpn, qp);
    } else if (continues_turn(qp)) {
      turns_.push_front(qp);
    } else {
      turns_.push_back(qp);
    }
  }

  // The QP that is granted a packet must ask again for the next.
  std::optional<std::uint32_t> grant() {
    if (turns_.empty() && lowest_qpn_.empty()) {
      left_in_turn_ = 0;
      return std::nullopt;
    }
    const std::uint32_t qp = by_priority_ ? lowest_qpn_.top().second : turns_.front();
    by_priority_ ? lowest_qpn_.pop() : turns_.pop_front();
    left_in_turn_ = (continues_turn(qp) ? left_in_turn_ : turn_length_) - 1;
    holder_ = qp;
    waiting_[qp] = 0;
    return qp;
  }

 private:
  using Ranked = std::pair<std::uint32_t, std::uint32_t>;

  bool continues_turn(std::uint32_t qp) const { return left_in_turn_ > 0 && qp == holder_; }

  bool by_priority_;
  std::uint64_t turn_length_;
  std::uint64_t left_in_turn_ = 0;
  std::uint32_t holder_ = 0;
  std::deque<std::uint32_t> turns_;
  std::priority_queue<Ranked, std::vector<Ranked>, std::greater<>> lowest_qpn_;
  std::vector<std::uint8_t> waiting_;
};

}  // namespace rocescope::nic
