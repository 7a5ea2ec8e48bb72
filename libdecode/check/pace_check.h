#pragma once

#include <optional>

#include "libdecode/check/violation.h"

namespace rocescope::check {

// Whether a sender slows down after its first run of CNPs. Only the first run is judged: DCQCN's alpha starts at 1,
// so each of these CNPs about halves the rate, while later ones may cut very little.
class PaceCheck {
 public:
  static constexpr unsigned kCnpsInRun = 8;

  struct Paces {
    double before;  // Bits a second.
    double after;
  };

  void on_cnp(Nanoseconds time);
  // Gives both paces, once, if the sender did not slow down.
  std::optional<Paces> on_data(const wire::Segment& packet, bool at_sender);
  bool is_undecided() const { return cnps_ > 0 && !judged_; }

 private:
  Nanoseconds window_start_ = 0;
  Nanoseconds last_cnp_ = 0;
  Nanoseconds run_complete_ = 0;
  double fastest_ = 0;
  std::uint32_t window_bytes_ = 0;
  std::uint32_t window_packets_ = 0;
  std::uint32_t cnps_ = 0;
  bool given_up_ = false;
  bool judged_ = false;
};

}  // namespace rocescope::check
