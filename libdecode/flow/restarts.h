#pragma once

#include <array>

#include "libdecode/flow/position.h"

namespace rocescope::flow {

// No job restarts sooner, while a stack in software may stall for nearly as long.
inline constexpr Nanoseconds kQuickestRestart = kSecond;

// A time in which nothing was sent.
struct Silence {
  Nanoseconds from = 0;
  Nanoseconds to = 0;

  Nanoseconds length() const { return to - from; }
};

// The latest connections that gave way to a new one on the same QP numbers. A job restarts all its QPs together.
class Restarts {
 public:
  void add(std::size_t qp, Silence silence) { latest_[count_++ % latest_.size()] = {qp, silence}; }

  // Whether QP numbers come back often in this capture.
  bool are_common() const { return count_ >= kCommon; }
  // Whether other QPs were silent for about the same time, and then started anew.
  bool share(std::size_t qp, Silence silence) const;
  // Whether this QP's last two silences were exactly as long. A timer is that regular, and a job is not.
  bool recur(std::size_t qp, Silence silence) const;

 private:
  static constexpr std::size_t kCommon = 4;

  struct Restart {
    std::size_t qp = 0;  // A hash of its key.
    Silence silence;
  };

  std::array<Restart, 64> latest_;
  std::size_t count_ = 0;
};

}  // namespace rocescope::flow
