#include "libdecode/arbitration/order.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>

#include "libdecode/arbitration/hypothesis.h"

namespace rocescope::arbitration {
namespace {

// Pairs are formed with this many neighbours, which is all of them for a block of warps.
constexpr std::size_t kNeighbours = 32;
constexpr double kStable = 0.9;
constexpr double kUnstable = 0.5;

class Mean {
 public:
  void add(std::optional<double> value) {
    sum_ += value.value_or(0);
    count_ += value ? 1 : 0;
  }
  std::optional<double> value() const { return count_ > 0 ? std::optional(sum_ / count_) : std::nullopt; }

 private:
  double sum_ = 0;
  double count_ = 0;
};

// Centred on 0. Equal values share a rank.
template <typename Key>
std::vector<double> ranks_of(const Run& run, Key key) {
  std::vector<std::pair<double, std::size_t>> sorted;
  for (const Record& record : run) sorted.emplace_back(std::invoke(key, record), sorted.size());
  std::ranges::sort(sorted);
  std::vector<double> ranks(run.size());
  for (std::size_t from = 0, to = 0; from < sorted.size(); from = to) {
    while (to < sorted.size() && sorted[to].first == sorted[from].first) ++to;
    const double rank = (static_cast<double>(from + to) - static_cast<double>(run.size())) / 2;
    for (std::size_t at = from; at < to; ++at) ranks[sorted[at].second] = rank;
  }
  return ranks;
}

std::optional<double> correlation(const std::vector<double>& a, const std::vector<double>& b) {
  const auto dot = [](const auto& x, const auto& y) { return std::inner_product(x.begin(), x.end(), y.begin(), 0.0); };
  const double spread = std::sqrt(dot(a, a) * dot(b, b));
  return spread > 0 ? std::optional(dot(a, b) / spread) : std::nullopt;
}

template <typename Key>
Correlations correlations_with(const Case& experiment, Key key) {
  Mean start;
  Mean end;
  Mean duration;
  for (const Run& run : experiment.runs) {
    const std::vector<double> ranks = ranks_of(run, key);
    start.add(correlation(ranks, ranks_of(run, &Record::start)));
    end.add(correlation(ranks, ranks_of(run, &Record::end)));
    duration.add(correlation(ranks, ranks_of(run, &Record::duration)));
  }
  return {start.value(), end.value(), duration.value()};
}

// `lanes` are all that occur, sorted. The result is, for each distance between two of them, how many are stable.
std::vector<std::vector<bool>> stable_pairs(const Case& experiment, const std::vector<std::uint32_t>& lanes,
                                            double Record::*moment) {
  struct Pair {
    std::uint32_t runs = 0;
    std::uint32_t earlier = 0;
    std::uint32_t later = 0;
  };
  if (experiment.runs.size() < kFewestTests) return std::vector<std::vector<bool>>(kNeighbours);
  std::vector<Pair> pairs(lanes.size() * kNeighbours);
  for (const Run& run : experiment.runs) {
    std::vector<std::size_t> places;
    for (const Record& record : run) places.push_back(std::ranges::lower_bound(lanes, record.lane) - lanes.begin());
    for (std::size_t a = 0; a < run.size(); ++a) {
      for (std::size_t b = a + 1; b < run.size() && places[b] - places[a] < kNeighbours; ++b) {
        Pair& pair = pairs[places[a] * kNeighbours + places[b] - places[a]];
        ++pair.runs;
        pair.earlier += run[a].*moment < run[b].*moment ? 1 : 0;
        pair.later += run[a].*moment > run[b].*moment ? 1 : 0;
      }
    }
  }
  std::vector<std::vector<bool>> by_distance(kNeighbours);
  for (std::size_t index = 0; index < pairs.size(); ++index) {
    const Pair& pair = pairs[index];
    if (pair.runs >= kFewestTests)
      by_distance[index % kNeighbours].push_back(std::max(pair.earlier, pair.later) >= kStable * pair.runs);
  }
  return by_distance;
}

bool always_tie(const Case& experiment, std::uint32_t a, std::uint32_t b, double Record::*moment) {
  return std::ranges::all_of(experiment.runs, [&](const Run& run) {
    const auto first = std::ranges::equal_range(run, a, {}, &Record::lane);
    const auto second = std::ranges::equal_range(run, b, {}, &Record::lane);
    return !first.empty() && !second.empty() && first.front().*moment == second.front().*moment;
  });
}

Order order_of(const Case& experiment, double Record::*moment) {
  std::map<std::uint32_t, Mean> mean_ranks;
  for (const Run& run : experiment.runs) {
    const std::vector<double> ranks = ranks_of(run, moment);
    for (std::size_t index = 0; index < run.size(); ++index) mean_ranks[run[index].lane].add(ranks[index]);
  }
  Order order;
  for (const auto& entry : mean_ranks) order.lanes.push_back(entry.first);
  const auto by_distance = stable_pairs(experiment, order.lanes, moment);
  const auto stability = [&](const std::function<bool(std::size_t)>& wanted) {
    Mean share;
    for (std::size_t distance = 1; distance < kNeighbours; ++distance) {
      for (const bool stable : by_distance[distance])
        share.add(wanted(distance) ? std::optional(stable) : std::nullopt);
    }
    return share.value();
  };
  order.stability = stability([](std::size_t) { return true; });
  // Lanes far apart keep their order more easily, so the other pairs that count are those just as far apart.
  for (const unsigned count : {8U, 4U, 2U}) {
    const auto within = stability([&](std::size_t distance) { return distance % count == 0; });
    const auto nearest = stability([&](std::size_t distance) { return distance == count; });
    const auto across = stability([&](std::size_t distance) { return distance == count - 1 || distance == count + 1; });
    if (order.lanes.size() >= 2 * std::max(count, 4U) && std::min(within, nearest) >= kStable &&
        across.value_or(1) <= kUnstable)
      order.partitions = count;
  }
  std::ranges::stable_sort(order.lanes, {}, [&](std::uint32_t lane) { return *mean_ranks[lane].value(); });
  for (std::size_t place = 0; place < std::min(order.lanes.size(), kNeighbours); ++place)
    order.ties.push_back(place > 0 && always_tie(experiment, order.lanes[place - 1], order.lanes[place], moment));
  return order;
}

Run medians_of(const Case& experiment) {
  struct Samples {
    std::uint32_t mode = 0;
    std::vector<double> starts;
    std::vector<double> durations;
    std::vector<double> workloads;
  };
  std::map<std::uint32_t, Samples> by_lane;
  for (const Run& run : experiment.runs) {
    for (const Record& record : run) {
      Samples& samples = by_lane[record.lane];
      samples.mode = record.mode;
      samples.starts.push_back(record.start);
      samples.durations.push_back(record.duration());
      samples.workloads.push_back(record.workload);
    }
  }
  Run medians;
  for (auto& [lane, samples] : by_lane) {
    const double start = median(samples.starts);
    medians.push_back({lane, samples.mode, start, start + median(samples.durations), median(samples.workloads)});
  }
  return medians;
}

void add_fairness(const Run& run, Mean& fairness) {
  std::map<std::uint32_t, std::vector<double>> rates;
  for (const Record& record : run) {
    if (record.workload > 0 && record.duration() > 0) rates[record.mode].push_back(record.work() / record.duration());
  }
  for (const auto& of_mode : rates) fairness.add(jain_index(of_mode.second));
}

void count_overtakes(const Run& run, CaseSummary& summary) {
  for (std::size_t a = 0; a < run.size(); ++a) {
    for (std::size_t b = a + 1; b < std::min(run.size(), a + kNeighbours); ++b) {
      const bool a_is_lighter = run[a].work() < run[b].work();
      const Record& light = run[a_is_lighter ? a : b];
      const Record& heavy = run[a_is_lighter ? b : a];
      if (light.work() == heavy.work() || light.start < heavy.start || !light.overlaps(heavy)) continue;
      ++summary.lighter_behind;
      summary.overtakes += light.end < heavy.end ? 1 : 0;
    }
  }
}

}  // namespace

double quantile(std::vector<double>& values, double share) {
  const auto at = values.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, at);
  return *at;
}

std::optional<double> jain_index(const std::vector<double>& shares) {
  const double sum = std::accumulate(shares.begin(), shares.end(), 0.0);
  if (shares.size() < 2 || sum <= 0) return std::nullopt;
  return sum * sum / std::inner_product(shares.begin(), shares.end(), shares.begin(), 0.0) /
         static_cast<double>(shares.size());
}

bool has_overlap(const Run& run) {
  Run sorted = run;
  std::ranges::sort(sorted, {}, [](const Record& record) { return std::pair(record.start, record.end); });
  return std::ranges::adjacent_find(sorted, &Record::overlaps) != sorted.end();
}

CaseSummary summarize(const Case& experiment) {
  CaseSummary summary{.name = experiment.name,
                      .runs = experiment.runs.size(),
                      .medians = medians_of(experiment),
                      .example = experiment.runs[experiment.runs.size() / 2],
                      .starts = order_of(experiment, &Record::start),
                      .ends = order_of(experiment, &Record::end),
                      .with_id = correlations_with(experiment, &Record::lane),
                      .with_workload = correlations_with(experiment, &Record::work)};
  Mean fairness;
  for (const Run& run : experiment.runs) {
    if (has_overlap(run)) add_fairness(run, fairness);
    count_overtakes(run, summary);
  }
  summary.fairness = fairness.value();
  return summary;
}

}  // namespace rocescope::arbitration
