#include "libdecode/arbitration/run_evidence.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <tuple>

#include "libdecode/arbitration/order.h"

namespace rocescope::arbitration {
namespace {

// An SM has four schedulers, and lanes on different ones do not compete. Lanes four apart do, whether there are one,
// two or four.
constexpr std::size_t kPartitions = 4;
constexpr std::size_t kMostRivals = 64;

constexpr double kClearGap = 0.15;  // Of a duration.
constexpr double kTogether = 0.25;  // Of a duration: starts this close are one contest.
constexpr double kModeGap = 1.05;   // These three are ratios of durations.
constexpr double kUnhindered = 1.1;
constexpr double kSlowed = 1.25;
constexpr double kShared = 1.5;

constexpr Wording kWording{
    "run",
    {{{"the lane with the {} id won each contest",
       "lanes with {} ids were not served first; the reverse order fares no better",
       "competing lanes, started in varying order"},
      {"light and heavy lanes ended just when equal turns predict", "some lanes were served well ahead of their rivals",
       "competing lanes with unequal workloads"},
      {"the lane that started first won each contest, whatever its id", "a lane that started later was served first",
       "a lane that keeps its lead whatever its id"},
      {"the lanes of one mode ended last, whether they had the low or the high ids",
       "lanes with equal workloads ended together whatever their mode",
       "two modes with equal workloads, each on the low and on the high ids"},
      {"lanes took at least 1.25 times as long as the same work alone", "lanes took no longer than the same work alone",
       "a run of the same work on one lane alone"}}}};

using SoloTimes = std::map<std::pair<std::uint32_t, double>, double>;  // By mode and workload.

SoloTimes solo_times(std::span<const Case> cases) {
  std::map<SoloTimes::key_type, std::vector<double>> samples;
  for (const Case& experiment : cases) {
    for (const Run& run : experiment.runs) {
      if (run.size() == 1 && run[0].duration() > 0)
        samples[{run[0].mode, run[0].workload}].push_back(run[0].duration());
    }
  }
  SoloTimes times;
  for (auto& [work, durations] : samples) times[work] = median(durations);
  return times;
}

// Against the same work alone; 0 if that was not measured.
double slowdown(const Record& record, const SoloTimes& solo) {
  const auto alone = solo.find({record.mode, record.workload});
  return alone == solo.end() ? 0 : record.duration() / alone->second;
}

// Fewer lanes are compared at a shorter distance, or there would be no pair.
std::vector<Run> rivals_of(const Run& run) {
  std::vector<Run> sets(std::min(kPartitions, std::bit_floor(run.size() - 1)));
  for (const Record& record : run) sets[record.lane % sets.size()].push_back(record);
  std::erase_if(sets, [](const Run& set) { return set.size() < 2; });
  return sets;
}

bool start_together(const Record& a, const Record& b) {
  return a.overlaps(b) && std::abs(a.start - b.start) <= kTogether * std::min(a.duration(), b.duration());
}

// A lighter lane ends first under any policy. It was favoured only if it also kept a faster pace.
bool wins(const Record& a, const Record& b) {
  const double pace = a.workload < b.workload ? b.workload / a.workload : 1;
  return a.end < b.end && a.duration() * pace < (1 - kClearGap) * b.duration();
}

struct Contests {
  double pairs = 0;
  double decided = 0;
  double by_low_id = 0;
  double by_earlier = 0;
  double by_later = 0;

  void add(const Run& rivals) {
    for (std::size_t low = 0; low < rivals.size(); ++low) {
      for (std::size_t high = low + 1; high < std::min(rivals.size(), low + kMostRivals); ++high) {
        if (!start_together(rivals[low], rivals[high])) continue;
        ++pairs;
        const bool low_wins = wins(rivals[low], rivals[high]);
        if (!low_wins && !wins(rivals[high], rivals[low])) continue;
        const double lead = (rivals[high].start - rivals[low].start) * (low_wins ? 1 : -1);
        ++decided;
        by_low_id += low_wins ? 1 : 0;
        by_earlier += lead > 0 ? 1 : 0;
        by_later += lead < 0 ? 1 : 0;
      }
    }
  }

  Vote vote(double agreeing, double contradicting) const {
    if (agreeing >= 0.95 * decided) return Vote::kFor;
    return contradicting >= 0.2 * decided ? Vote::kAgainst : Vote::kNeither;
  }
};

// With equal turns, n lanes each advance at 1/n of the full pace. So the time from one lane's end to the next is
// the work that each did meanwhile, times their number, times one constant.
bool ends_as_equal_turns_predict(Run rivals) {
  std::ranges::sort(rivals, {}, &Record::workload);
  std::vector<double> step_costs;
  double done = 0;
  double now = std::ranges::min(rivals, {}, &Record::start).start;
  std::size_t last_count = 0;
  for (auto level = rivals.begin(); level != rivals.end();) {
    const auto next = std::ranges::upper_bound(rivals, level->workload, {}, &Record::workload);
    const double end = std::ranges::max_element(level, next, {}, &Record::end)->end;
    last_count = static_cast<std::size_t>(rivals.end() - level);
    step_costs.push_back((end - now) / (level->workload - done) / static_cast<double>(last_count));
    now = end;
    done = level->workload;
    level = next;
  }
  // Unless the number of lanes changed by much, lanes that never competed would pass too.
  const auto [least, most] = std::ranges::minmax(step_costs);
  return static_cast<double>(rivals.size()) >= kShared * static_cast<double>(last_count) &&
         least >= (1 - kClearGap) * most;
}

// For a run of one mode.
void weigh_policies(const Run& run, const SoloTimes& solo, Evidence& evidence) {
  const std::vector<Run> sets = rivals_of(run);
  Contests contests;
  for (const Run& rivals : sets) contests.add(rivals);
  if (contests.pairs == 0) return;
  if (contests.decided >= 0.2 * contests.pairs) {
    const double by_high_id = contests.decided - contests.by_low_id;
    evidence.low_id_first.add(contests.vote(contests.by_low_id, by_high_id));
    evidence.high_id_first.add(contests.vote(by_high_id, contests.by_low_id));
    evidence.ready_first.add(contests.vote(contests.by_earlier, contests.by_later));
    evidence.round_robin.add(Vote::kAgainst);
    return;
  }
  // Ties mean nothing unless the lanes did compete. Then no lane was favoured, as a priority would have it.
  const bool equal_turns = std::ranges::all_of(sets, ends_as_equal_turns_predict);
  const auto all_slowed = [&](const Run& rivals) {
    return std::ranges::all_of(rivals, [&](const Record& record) { return slowdown(record, solo) >= kShared; });
  };
  if (contests.decided > 0 || !(equal_turns || std::ranges::all_of(sets, all_slowed))) return;
  evidence.low_id_first.add(Vote::kAgainst);
  evidence.high_id_first.add(Vote::kAgainst);
  evidence.round_robin.add(equal_turns ? Vote::kFor : Vote::kNeither);
  evidence.ready_first.add(Vote::kNeither);
}

void weigh_resource(const Run& run, const SoloTimes& solo, Tally& tally) {
  double worst = 0;
  for (const Record& record : run) worst = std::max(worst, slowdown(record, solo));
  if (worst > 0) tally.add(worst >= kSlowed ? Vote::kFor : worst <= kUnhindered ? Vote::kAgainst : Vote::kNeither);
}

// Whether lateness goes with a mode. That shows only if the mode has had both the low and the high ids.
class ModeOrder {
 public:
  void add(const Run& run) {
    if (std::ranges::count(run, run[0].workload, &Record::workload) != std::ssize(run)) return;
    std::map<std::uint32_t, std::pair<std::vector<double>, std::vector<double>>> by_mode;
    for (const Record& record : run) {
      by_mode[record.mode].first.push_back(record.duration());
      by_mode[record.mode].second.push_back(record.lane);
    }
    std::vector<std::tuple<double, std::uint32_t, double>> modes;
    modes.reserve(by_mode.size());
    for (auto& [mode, samples] : by_mode) modes.emplace_back(median(samples.first), mode, median(samples.second));
    const auto [fast, slow] = std::ranges::minmax(modes);
    ++runs_;
    if (std::get<0>(slow) < kModeGap * std::get<0>(fast)) {
      ++ties_;
    } else {
      ++last_[std::get<1>(slow)][std::get<2>(slow) < std::get<2>(fast) ? 0 : 1];
    }
  }

  Tally tally() const {
    Tally tally{.tests = runs_, .against = ties_};
    for (const auto& [mode, sides] : last_) {
      const std::uint64_t last = sides[0] + sides[1];
      if (std::min(sides[0], sides[1]) >= kFewestTests && 10 * last >= 9 * (runs_ - ties_)) tally.in_favour = last;
    }
    return tally;
  }

 private:
  std::uint64_t runs_ = 0;
  std::uint64_t ties_ = 0;
  std::map<std::uint32_t, std::array<std::uint64_t, 2>> last_;  // By mode: with the low ids, and with the high ones.
};

}  // namespace

Judgements judge_runs(std::span<const Case> cases) {
  const SoloTimes solo = solo_times(cases);
  Evidence evidence;
  ModeOrder mode_order;
  bool several = false;
  bool overlap = false;
  bool work = false;
  for (const Case& experiment : cases) {
    for (const Run& run : experiment.runs) {
      several = several || run.size() > 1;
      if (!has_overlap(run)) continue;
      overlap = true;
      if (std::ranges::count(run, 0.0, &Record::workload) > 0) continue;
      work = true;
      weigh_resource(run, solo, evidence.resource);
      if (std::ranges::count(run, run[0].mode, &Record::mode) == std::ssize(run)) {
        weigh_policies(run, solo, evidence);
      } else {
        mode_order.add(run);
      }
    }
  }
  evidence.stalls = mode_order.tally();
  if (!work) evidence.obstacle = "The lanes have no workload, so their order is known but not who was served.";
  if (!overlap) evidence.obstacle = "The lanes never overlap, so none is seen to compete.";
  if (!several) evidence.obstacle = "Each run has one lane, so nothing competes.";
  return judge(evidence, kWording);
}

}  // namespace rocescope::arbitration
