#pragma once

#include "libdecode/nic/types.h"
#include "libdecode/site/profile.h"

namespace rocescope::nic {

// Paces one QP's data. DCQCN follows the published algorithm. RTTCC's equations are unpublished, so this one is our
// own model: it cuts in proportion to the delay above the shortest round trip, and otherwise adds.
class CcModule {
 public:
  static constexpr Picoseconds kGapBetweenCnps = 4 * kMicrosecond;

  CcModule(site::CongestionControl algorithm, double line_rate)
      : algorithm_(algorithm), line_rate_(line_rate), rate_(line_rate), target_(line_rate) {}

  double rate() const { return rate_; }  // Bits a second.
  Picoseconds next_send() const { return next_send_; }

  void on_sent(std::uint32_t bytes, Picoseconds now);
  void on_cnp(Picoseconds now);
  void on_round_trip(Picoseconds round_trip, Picoseconds now);
  // Whether to answer a packet marked CE with a CNP.
  bool on_mark(Picoseconds now);

 private:
  void recover(Picoseconds now);
  void cut(double share, Picoseconds now);

  site::CongestionControl algorithm_;
  double line_rate_;
  double rate_;
  double target_;
  double alpha_ = 1;
  unsigned stage_ = 0;
  Picoseconds next_send_ = 0;
  Picoseconds next_increase_ = kNever;
  Picoseconds last_cut_ = -1;
  Picoseconds next_cnp_ = 0;
  Picoseconds shortest_round_trip_ = kNever;
};

}  // namespace rocescope::nic
