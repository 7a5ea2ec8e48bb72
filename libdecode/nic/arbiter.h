#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

namespace rocescope::nic {

// Chooses which QP sends the next packet: round-robin, one packet a turn. QPs are numbered in order of creation.
class Arbiter {
 public:
  // The QP has something to send. Saying so again changes nothing.
  void request(std::uint32_t qp) {
    if (qp >= waiting_.size()) waiting_.resize(qp + 1);
    if (waiting_[qp] == 0) turns_.push_back(qp);
    waiting_[qp] = 1;
  }

  // The QP that is granted a packet must ask again for the next.
  std::optional<std::uint32_t> grant() {
    if (turns_.empty()) return std::nullopt;
    const std::uint32_t qp = turns_.front();
    turns_.pop_front();
    waiting_[qp] = 0;
    return qp;
  }

 private:
  std::deque<std::uint32_t> turns_;
  std::vector<std::uint8_t> waiting_;
};

}  // namespace rocescope::nic
