#pragma once

#include <atomic>

namespace rocescope::gui {

struct Cancelled {};

// Shared between background work and the thread that watches it.
class Progress {
 public:
  // Throws Cancelled once cancel() was called.
  void report(double share) {
    share_ = share;
    if (cancelled_) throw Cancelled();
  }
  void cancel() { cancelled_ = true; }

  double share() const { return share_; }
  bool cancelled() const { return cancelled_; }

 private:
  std::atomic<double> share_ = 0;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace rocescope::gui
