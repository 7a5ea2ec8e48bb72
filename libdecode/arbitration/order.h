#pragma once

#include <optional>

#include "libdecode/arbitration/record.h"

namespace rocescope::arbitration {

// Spearman's coefficients, averaged over the runs. Empty where one side never varies.
struct Correlations {
  std::optional<double> start;
  std::optional<double> end;
  std::optional<double> duration;
};

struct Order {
  std::vector<std::uint32_t> lanes;  // By their mean rank.
  std::optional<double> stability;   // The share of pairs that keep their order in nine runs of ten.
  std::vector<bool> ties;            // For the first few: whether it is level with the one before in every run.
  unsigned partitions = 0;           // Not 0 if the order holds only among lanes this many apart.
};

// What the runs of one case have in common.
struct CaseSummary {
  std::string name;
  std::size_t runs = 0;
  Run medians;  // Each lane's median start and workload; `end` is its median duration later.
  Run example;
  Order starts;
  Order ends;
  Correlations with_id;
  Correlations with_workload;
  std::optional<double> fairness;    // Jain's index of work over duration, among overlapping lanes of one mode.
  std::uint64_t lighter_behind = 0;  // Pairs in which a lighter lane started while a heavier one ran,
  std::uint64_t overtakes = 0;       // and those in which it still ended first.
};

CaseSummary summarize(const Case& experiment);

// Both reorder `values`, which must not be empty.
double quantile(std::vector<double>& values, double share);
inline double median(std::vector<double>& values) { return quantile(values, 0.5); }

// 1 if all are equal, and 1/n if one has everything. Empty for fewer than two.
std::optional<double> jain_index(const std::vector<double>& shares);
bool has_overlap(const Run& run);

}  // namespace rocescope::arbitration
