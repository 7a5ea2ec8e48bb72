#include "libdecode/nic/cc_module.h"

#include <algorithm>
#include <cmath>

namespace rocescope::nic {
namespace {

using site::CongestionControl;

constexpr double kAlphaGain = 1.0 / 256;
constexpr Picoseconds kPeriod = 55 * kMicrosecond;  // Of both alpha's decay and the rate's increase.
constexpr Picoseconds kGapBetweenCuts = 4 * kMicrosecond;
constexpr unsigned kFastRecoveryStages = 5;
constexpr double kAdditiveIncrease = 40e6;
constexpr double kHyperIncrease = 400e6;
constexpr double kLowestRate = 100e6;

constexpr double kTolerableDelay = 1.5;  // Times the shortest round trip.
constexpr double kRttIncrease = 0.02;    // Of the line rate, for each sample without delay.

}  // namespace

void CcModule::recover(Picoseconds now) {
  for (; next_increase_ <= now; next_increase_ += kPeriod) {
    if (++stage_ > kFastRecoveryStages)
      target_ += stage_ > 2 * kFastRecoveryStages ? kHyperIncrease : kAdditiveIncrease;
    rate_ = std::min(line_rate_, (rate_ + target_) / 2);
    if (rate_ < line_rate_) continue;
    next_increase_ = kNever;
    return;
  }
}

void CcModule::on_sent(std::uint32_t bytes, Picoseconds now) {
  recover(now);
  if (rate_ < line_rate_) next_send_ = now + time_to_send(bytes, rate_);
}

void CcModule::cut(double share, Picoseconds now) {
  rate_ = std::max(std::min(kLowestRate, line_rate_), rate_ * (1 - share));
  last_cut_ = now;
}

void CcModule::on_cnp(Picoseconds now) {
  if (algorithm_ == CongestionControl::kNone || (last_cut_ >= 0 && now - last_cut_ < kGapBetweenCuts)) return;
  if (algorithm_ == CongestionControl::kRttcc) return cut(0.5, now);
  recover(now);
  const Picoseconds quiet_periods = last_cut_ < 0 ? 0 : (now - last_cut_) / kPeriod;
  alpha_ *= std::pow(1 - kAlphaGain, quiet_periods);
  // Cuts in a row keep the target, so that one burst of CNPs does not take it down with the rate.
  if (stage_ > 0) target_ = rate_;
  cut(alpha_ / 2, now);
  alpha_ = (1 - kAlphaGain) * alpha_ + kAlphaGain;
  stage_ = 0;
  next_increase_ = now + kPeriod;
}

void CcModule::on_round_trip(Picoseconds round_trip, Picoseconds now) {
  if (algorithm_ != CongestionControl::kRttcc) return;
  shortest_round_trip_ = std::min(shortest_round_trip_, round_trip);
  const double excess =
      1 - kTolerableDelay * static_cast<double>(shortest_round_trip_) / static_cast<double>(round_trip);
  if (excess > 0) return cut(excess / 2, now);
  rate_ = std::min(line_rate_, rate_ + kRttIncrease * line_rate_);
}

bool CcModule::on_mark(Picoseconds now) {
  if (algorithm_ == CongestionControl::kNone || now < next_cnp_) return false;
  next_cnp_ = now + kGapBetweenCnps;
  return true;
}

}  // namespace rocescope::nic
