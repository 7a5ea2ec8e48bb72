#include "libdecode/arbitration/fit.h"

#include <algorithm>
#include <cmath>

namespace rocescope::arbitration {

void FitSums::add(double size, double cost) {
  const double weight = 1 / static_cast<double>(++samples_);
  const double size_step = size - mean_size_;
  const double cost_step = cost - mean_cost_;
  mean_size_ += size_step * weight;
  mean_cost_ += cost_step * weight;
  size_squares_ += size_step * (size - mean_size_);
  cost_squares_ += cost_step * (cost - mean_cost_);
  products_ += size_step * (cost - mean_cost_);

  if (totals_.size() > kMostPoints) return;
  const auto known = std::ranges::find(totals_, size, &Fit::Point::size);
  Fit::Point& point = known != totals_.end() ? *known : totals_.emplace_back(Fit::Point{size});
  point.cost += cost;
  ++point.samples;
}

Fit FitSums::fit(std::string mode) const {
  Fit fit{std::move(mode), samples_};
  if (totals_.size() <= kMostPoints) fit.points = totals_;
  std::ranges::sort(fit.points, {}, &Fit::Point::size);
  for (Fit::Point& point : fit.points) {
    point.cost /= static_cast<double>(point.samples);
    if (&point != fit.points.data() && fit.points[0].cost > 0)
      point.over_smallest = point.cost / fit.points[0].cost - 1;
  }
  if (size_squares_ <= 0) return fit;

  const double slope = products_ / size_squares_;
  fit.line = {mean_cost_ - slope * mean_size_, slope};
  if (samples_ <= 2) return fit;
  const auto count = static_cast<double>(samples_);
  // What is left of an exact line is rounding.
  const double unexplained = cost_squares_ - slope * products_;
  const double residual = unexplained > 1e-13 * cost_squares_ ? std::sqrt(unexplained / (count - 2)) : 0;
  fit.line->errors = {residual * std::sqrt(1 / count + mean_size_ * mean_size_ / size_squares_),
                      residual / std::sqrt(size_squares_), residual};
  return fit;
}

}  // namespace rocescope::arbitration
