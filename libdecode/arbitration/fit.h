#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace rocescope::arbitration {

// cost = overhead + size x unit_cost, by least squares.
struct Fit {
  struct Point {
    double size = 0;
    double cost = 0;  // The mean.
    std::uint64_t samples = 0;
    std::optional<double> over_smallest;  // 0.26 if it costs 26% more than the smallest size.
  };
  struct Errors {
    double overhead = 0;  // Standard errors.
    double unit_cost = 0;
    double residual = 0;  // Of one sample.
  };
  struct Line {
    double overhead = 0;
    double unit_cost = 0;
    std::optional<Errors> errors;  // Two samples leave none to estimate.

    // Whether the cost grows with the size by more than chance.
    bool is_meaningful() const { return unit_cost > (errors ? 2 * errors->unit_cost : 0); }
  };

  std::string mode;
  std::uint64_t samples = 0;
  std::optional<Line> line;   // It takes two sizes.
  std::vector<Point> points;  // By size; empty if there are more sizes than FitSums::kMostPoints.
};

// Takes any number of samples in constant memory.
class FitSums {
 public:
  static constexpr std::size_t kMostPoints = 16;

  void add(double size, double cost);
  bool empty() const { return samples_ == 0; }
  Fit fit(std::string mode) const;

 private:
  std::uint64_t samples_ = 0;
  double mean_size_ = 0;
  double mean_cost_ = 0;
  double size_squares_ = 0;  // These three are sums of deviations from the means.
  double cost_squares_ = 0;
  double products_ = 0;
  std::vector<Fit::Point> totals_;  // `cost` is a sum here.
};

}  // namespace rocescope::arbitration
