#include "libdecode/arbitration/run_evidence.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <tuple>

#include "libdecode/arbitration/order.h"
#include "libdecode/arbitration/run_policies.h"

namespace rocescope::arbitration {
namespace {

constexpr double kModeGap = 1.05;  // These three are ratios of durations.
constexpr double kUnhindered = 1.1;
constexpr double kSlowed = 1.25;

constexpr Wording kWording{
    "run",
    {{{"each lane ended just when a priority for {} ids predicts",
       "a lane waited longer than a priority for {} ids allows; the reverse order fares no better"},
      {"each lane ended just when equal turns predict", "the lanes ended in an order that no length of turn gives"},
      {"each lane ended just when service in the order of starts predicts",
       "a lane that started later, with no less work, ended well ahead"},
      {"the lanes of one mode ended last, with low or high ids, though only the others were held up by rivals",
       "lanes with equal workloads ended together whatever their mode"},
      {"lanes took at least 1.25 times as long as the same work alone",
       "lanes took no longer than the same work alone"}}}};

double iteration_time(const Record& record) { return record.duration() / record.iterations; }

// What an iteration takes without rivals.
class Baselines {
 public:
  explicit Baselines(std::span<const Case> cases) {
    std::map<std::pair<Work, std::uint32_t>, std::vector<double>> samples;
    for (const Case& experiment : cases) {
      for (const Run& run : experiment.runs) {
        for (const Record& record : run) {
          if (record.duration() <= 0) continue;
          const double time = iteration_time(record);
          double& quickest = quickest_.try_emplace(work_of(record), time).first->second;
          quickest = std::min(quickest, time);
          if (run.size() == 1) samples[{work_of(record), record.lane}].push_back(time);
        }
      }
    }
    for (auto& [key, times] : samples) {
      const auto [mode, workload] = key.first;
      own_[key] = median(times);
      any_[key.first] = std::max(any_[key.first], own_[key]);
      if (workload > 0) steps_[mode] = any_[key.first] / workload;
    }
    // Less work takes no longer.
    const std::pair<const Work, double>* heavier = nullptr;
    for (auto& entry : std::views::reverse(quickest_)) {
      if (heavier != nullptr && heavier->first.first == entry.first.first)
        entry.second = std::min(entry.second, heavier->second);
      heavier = &entry;
    }
  }

  // Against the same work alone, on the same lane if that was measured; 0 if it was on none.
  double slowdown(const Record& record) const {
    if (const auto own = own_.find({work_of(record), record.lane}); own != own_.end())
      return iteration_time(record) / own->second;
    const auto any = any_.find(work_of(record));
    return any == any_.end() ? 0 : iteration_time(record) / any->second;
  }

  // Without a run alone, the quickest lane that did as much stands in.
  bool is_slowed(const Record& record) const {
    if (const double ratio = slowdown(record); ratio > 0) return ratio >= kSlowed;
    return iteration_time(record) >= kSlowed * quickest_.at(work_of(record));
  }

  // From the greatest workload that ran alone; 0 if none did.
  double step(std::uint32_t mode) const { return steps_.contains(mode) ? steps_.at(mode) : 0; }

 private:
  using Work = std::pair<std::uint32_t, double>;
  static Work work_of(const Record& record) { return {record.mode, record.workload}; }

  std::map<std::pair<Work, std::uint32_t>, double> own_;  // By lane too.
  std::map<Work, double> any_;                            // Of the slowest lane.
  std::map<Work, double> quickest_;
  std::map<std::uint32_t, double> steps_;
};

void weigh_resource(const Run& run, const Baselines& baselines, Tally& tally) {
  const auto [least, worst] =
      std::ranges::minmax(run | std::views::transform([&](const Record& lane) { return baselines.slowdown(lane); }));
  if (worst == 0) return;
  tally.add(worst >= kSlowed ? Vote::kFor : least > 0 && worst <= kUnhindered ? Vote::kAgainst : Vote::kNeither);
}

// Whether lateness goes with a mode that stalls. That shows only if the mode has had both the low and the high ids.
class ModeOrder {
 public:
  void add(const Run& run, const Baselines& baselines) {
    if (std::ranges::count(run, run[0].work(), &Record::work) != std::ssize(run)) return;
    std::map<std::uint32_t, std::array<std::vector<double>, 3>> by_mode;
    for (const Record& record : run) {
      auto& [durations, lanes, slowdowns] = by_mode[record.mode];
      durations.push_back(record.duration());
      lanes.push_back(record.lane);
      slowdowns.push_back(baselines.slowdown(record));
    }
    std::vector<Mode> modes;
    modes.reserve(by_mode.size());
    for (auto& [mode, samples] : by_mode)
      modes.push_back({mode, samples[0].size(), median(samples[0]), median(samples[1]), median(samples[2])});
    const auto [fast, slow] = std::ranges::minmax(modes, {}, &Mode::duration);
    ++runs_;
    if (slow.duration < kModeGap * fast.duration) {
      ++ties_;
    } else if (slow.slowdown == 0 || fast.slowdown == 0) {
      doubt_ = "The late mode may just cost more. Deciding takes a run of each mode on one lane alone.";
    } else if (slow.slowdown > kUnhindered || fast.slowdown < kSlowed || slow.lanes < fast.lanes) {
      // Lanes that leave their scheduler idle do not queue for it, where as many busy ones do.
      doubt_ = "The late mode takes longer alone too, and nothing shows that it leaves its scheduler idle.";
    } else {
      ++last_[slow.mode][slow.middle_lane < fast.middle_lane ? 0 : 1];
    }
  }

  void weigh(Evidence& evidence) const {
    evidence.stalls = {.tests = runs_, .against = ties_};
    for (const auto& [mode, sides] : last_) {
      const std::uint64_t last = sides[0] + sides[1];
      if (std::min(sides[0], sides[1]) >= kFewestTests && 10 * last >= 9 * (runs_ - ties_))
        evidence.stalls.in_favour = last;
    }
    if (evidence.stalls.in_favour == 0) evidence.doubts[kStallDependence] = doubt_;
  }

 private:
  struct Mode {
    std::uint32_t mode = 0;
    std::size_t lanes = 0;
    double duration = 0;
    double middle_lane = 0;
    double slowdown = 0;
  };

  std::uint64_t runs_ = 0;
  std::uint64_t ties_ = 0;
  std::map<std::uint32_t, std::array<std::uint64_t, 2>> last_;  // By mode: with the low ids, and with the high ones.
  std::string_view doubt_ = "That takes two modes with equal work, each in five runs on the low and on the high ids.";
};

}  // namespace

Judgements judge_runs(std::span<const Case> cases, std::span<const std::uint64_t> ids) {
  const Baselines baselines(cases);
  Evidence evidence;
  ModeOrder mode_order;
  std::vector<Trial> trials;
  bool several = false;
  bool overlap = false;
  bool work = false;
  for (const Case& experiment : cases) {
    for (const Run& run : experiment.runs) {
      several = several || run.size() > 1;
      if (!has_overlap(run)) continue;
      overlap = true;
      if (std::ranges::any_of(run, [](const Record& lane) { return lane.workload == 0 || lane.duration() <= 0; }))
        continue;
      work = true;
      weigh_resource(run, baselines, evidence.resource);
      if (std::ranges::count(run, run[0].mode, &Record::mode) == std::ssize(run)) {
        trials.push_back({&run, baselines.step(run[0].mode),
                          std::ranges::any_of(run, [&](const Record& lane) { return baselines.is_slowed(lane); })});
      } else {
        mode_order.add(run, baselines);
      }
    }
  }
  weigh_policies(trials, ids, evidence);
  mode_order.weigh(evidence);
  if (evidence.resource.tests == 0)
    evidence.doubts[kResourceArbitration] = "That takes a run of the same work on one lane alone.";
  if (!work)
    evidence.obstacle = "Lanes have no workload or no duration, so their order is known but not who was served.";
  if (!overlap) evidence.obstacle = "The lanes never overlap, so none is seen to compete.";
  if (!several) evidence.obstacle = "Each run has one lane, so nothing competes.";
  return judge(evidence, kWording);
}

}  // namespace rocescope::arbitration
