#include "libdecode/arbitration/run_policies.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "libdecode/arbitration/contest.h"
#include "libdecode/arbitration/order.h"

namespace rocescope::arbitration {
namespace {

// The work grows with the square of a run's lanes.
constexpr std::size_t kMostLanes = 512;
constexpr std::size_t kEnoughRecords = 1 << 13;
constexpr std::uint64_t kEveryCountUpTo = 32;  // Of schedulers. Greater counts must divide that of the lanes.

// Ratios between costs of a step. A layout is kept on the loose one, since dropping the true one could rule out the
// true policy.
constexpr double kLoose = 1.25;
constexpr double kTight = 1.05;
// Shares of the lanes that a layout must explain: to be kept, and to show that the true one is among those tried.
constexpr double kPossible = 0.75;
constexpr double kConvincing = 0.9;

// Gives a lane's scheduler.
using Layout = std::function<std::uint64_t(const Record&)>;

struct Description {
  std::size_t family;  // A hypothesis, or kHypothesisCount for none.
  std::string_view name;
};
constexpr std::array<Description, kModelCount> kModels{{{kFixedPriority, "a priority for low ids"},
                                                        {kFixedPriority, "a priority for low ids"},
                                                        {kFixedPriority, "a priority for high ids"},
                                                        {kFixedPriority, "a priority for high ids"},
                                                        {kRoundRobin, "round-robin"},
                                                        {kRoundRobin, "round-robin with long turns"},
                                                        {kRoundRobin, "round-robin with long turns"},
                                                        {kReadyFirst, "ready-first"},
                                                        {kHypothesisCount, "newest-first"},
                                                        {kHypothesisCount, "newest-first"},
                                                        {kHypothesisCount, "shortest-first"},
                                                        {kHypothesisCount, "shortest-first"}}};

std::vector<Layout> layouts_of(const Record& any, std::span<const std::uint64_t> ids) {
  if (any.scheduler != kUnknownScheduler) return {&Record::scheduler};
  std::vector<Layout> layouts;
  const bool has_gaps = ids.back() - ids.front() >= ids.size();
  for (std::uint64_t count = 1; count < std::min(ids.size(), kMostLanes); ++count) {
    if (count > kEveryCountUpTo && ids.size() % count != 0) continue;
    layouts.emplace_back([count](const Record& record) { return record.lane % count; });
    if (count == 1) continue;
    layouts.emplace_back([count](const Record& record) { return record.lane / count; });
    if (has_gaps) layouts.emplace_back([count, ids](const Record& record) { return ids[record.lane] % count; });
  }
  return layouts;
}

// Sorts `run`, into which the result points.
std::vector<Contest> contests_of(Run& run, const Layout& layout) {
  for (Record& record : run) record.scheduler = static_cast<std::uint32_t>(layout(record));
  std::ranges::sort(run, {}, [](const Record& record) { return std::pair(record.scheduler, record.start); });
  std::vector<Contest> contests;
  for (auto from = run.begin(), to = from; from != run.end(); from = to) {
    double end = (to++)->end;
    for (; to != run.end() && to->scheduler == from->scheduler && to->start < end; ++to) end = std::max(end, to->end);
    contests.emplace_back(from, to);
  }
  return contests;
}

bool within(double a, double b, double ratio) { return a <= ratio * b && b <= ratio * a; }

// A scheduler is busy for as long as its lanes' work takes, and serves no lane faster than that.
bool is_plausible(Contest contest, double step) {
  return within(step_cost(contest), step, kLoose) && std::ranges::all_of(contest, [&](const Record& record) {
           return kLoose * record.duration() >= step * record.work();
         });
}

// Runs, under one layout.
struct Score {
  bool convincing = false;
  std::uint64_t tests = 0;
  std::array<std::uint64_t, kModelCount> fits{};
  std::array<std::uint64_t, kModelCount> misses{};
  std::array<std::uint64_t, 4> against{};  // Low ids first, high ids first, round-robin, ready-first.
  std::uint64_t ends_apart = 0;
  std::uint64_t uninterrupted = 0;
  std::uint64_t out_of_rotation = 0;
  std::uint64_t balanced = 0;  // Each scheduler was busy for just as long as its work takes.

  bool is_exact() const { return nearly_all_agree({.tests = tests, .in_favour = std::ranges::max(fits)}); }

  void add(std::span<const Contest> contests, double step) {
    ++tests;
    std::vector<Outcome> outcomes;
    bool exact = true;
    for (const Contest contest : contests) {
      exact = exact && within(step_cost(contest), step, kTight);
      if (contest.size() > 1 && is_plausible(contest, step)) outcomes.push_back(outcome_of(contest));
    }
    balanced += exact ? 1 : 0;
    if (outcomes.empty()) return;
    const auto any = [&](auto holds) { return std::ranges::any_of(outcomes, holds) ? 1U : 0U; };
    for (std::size_t model = 0; model < kModelCount; ++model) {
      fits[model] += exact ? 1 - any([&](const Outcome& outcome) { return !outcome.fits[model]; }) : 0;
      misses[model] += any([&](const Outcome& outcome) { return outcome.misses[model]; });
    }
    against[0] += any(&Outcome::against_low_id);
    against[1] += any(&Outcome::against_high_id);
    against[2] += any(&Outcome::against_round_robin);
    against[3] += any(&Outcome::against_ready_first);
    uninterrupted += std::ranges::all_of(outcomes, &Outcome::uninterrupted) ? 1 : 0;
    out_of_rotation += any(&Outcome::out_of_rotation);
    ends_apart += any(&Outcome::ends_apart);
  }
};

// Empty if the lanes cannot have shared schedulers in this way.
std::optional<Score> score_of(std::span<const Trial> trials, const Layout& layout) {
  std::vector<Run> runs(trials.size());
  std::vector<std::vector<Contest>> contests(trials.size());
  std::map<std::uint32_t, std::vector<double>> costs;  // By mode.
  for (std::size_t index = 0; index < trials.size(); ++index) {
    runs[index] = *trials[index].run;
    contests[index] = contests_of(runs[index], layout);
    for (const Contest contest : contests[index]) costs[contest[0].mode].push_back(step_cost(contest));
  }
  std::map<std::uint32_t, double> steps;
  for (auto& [mode, samples] : costs) steps[mode] = median(samples);

  double all = 0;
  double plausible = 0;
  for (std::size_t index = 0; index < trials.size(); ++index) {
    const double step = steps[runs[index][0].mode];
    const bool as_alone = trials[index].solo_step == 0 || within(trials[index].solo_step, step, kLoose);
    for (const Contest contest : contests[index]) {
      const auto lanes = static_cast<double>(contest.size());
      all += lanes;
      plausible += as_alone && is_plausible(contest, step) ? lanes : 0;
    }
  }
  if (plausible < kPossible * all) return std::nullopt;
  Score score{.convincing = plausible >= kConvincing * all};
  for (std::size_t index = 0; index < trials.size(); ++index) {
    if (trials[index].slowed) score.add(contests[index], steps[runs[index][0].mode]);
  }
  // A queue that interrupts some lanes is round-robin in any order.
  if (nearly_all_agree({.tests = score.tests, .in_favour = score.uninterrupted}))
    score.against[2] = std::max(score.against[2], score.out_of_rotation);
  return score;
}

// Taken evenly, so that every case has its share.
std::vector<Trial> sample_of(std::span<const Trial> trials) {
  std::size_t records = 0;
  for (const Trial& trial : trials) records += trial.run->size();
  std::vector<Trial> sample;
  for (std::size_t index = 0; index < trials.size(); ++index) {
    // The multiplier keeps the sample out of step with runs that alternate.
    const bool drawn = (index * 0x9E3779B97F4A7C15U >> 32) % (records / kEnoughRecords + 1) == 0;
    if (drawn && trials[index].run->size() <= kMostLanes) sample.push_back(trials[index]);
  }
  return sample;
}

// The models from `first` to `last` are the policy's.
Tally best_tally(std::span<const Score> scores, std::size_t against, Model first, Model last) {
  Tally best{.tests = scores[0].tests, .against = UINT64_MAX};
  for (const Score& score : scores) {
    best.against = std::min(best.against, score.against.at(against));
    for (std::size_t model = first; model <= last; ++model)
      best.in_favour = std::max(best.in_favour, score.fits[model]);
  }
  return best;
}

std::string doubt_about(Hypothesis policy, const Tally& tally, std::span<const Score> scores) {
  if (!nearly_all_agree(tally)) {
    if (tally.against > 0) return {};
    if (policy != kRoundRobin) return "It does not predict the ends, but nor do they contradict it.";
    const bool roughly = std::ranges::any_of(scores, [](const Score& score) { return score.misses[kShortTurns] == 0; });
    return roughly ? "The lanes had about equal shares, but longer turns, slight weights or drawing lots give that too."
                   : "Long turns may explain the ends, and a trace does not show turns.";
  }
  for (const Score& score : scores) {
    if (policy == kRoundRobin && score.misses[kShortTurns] < kFewestTests && score.ends_apart < kFewestTests)
      return "The lanes ended together, which shows no turns. Deciding takes rivals with unequal workloads.";
    for (std::size_t model = 0; model < kModelCount; ++model) {
      if (kModels[model].family == policy || score.misses[model] >= kFewestTests) continue;
      return rival_doubt(kModels[model].name, model >= kShortest
                                                  ? "runs in which a heavier lane is due before a lighter one"
                                                  : "more runs, with three or more rivals that start in varying order");
    }
  }
  return {};
}

}  // namespace

void weigh_policies(std::span<const Trial> trials, std::span<const std::uint64_t> ids, Evidence& evidence) {
  const auto doubt_all = [&](const std::string& doubt) { std::fill_n(evidence.doubts.begin(), kPolicyCount, doubt); };
  if (trials.empty()) return doubt_all("That takes overlapping lanes of one mode.");
  const std::vector<Trial> sample = sample_of(trials);
  if (sample.empty()) return doubt_all(fmt::format("That takes runs of at most {} lanes.", kMostLanes));
  if (std::ranges::none_of(sample, &Trial::slowed)) {
    return doubt_all(sample[0].solo_step > 0
                         ? "No lane is seen to take much longer than alone, so they may not compete."
                         : "The lanes may not compete at all. A run of the same work on one lane alone would tell.");
  }
  const Record& any = sample[0].run->front();
  std::vector<Score> scores;
  for (const Layout& layout : layouts_of(any, ids)) {
    if (const auto score = score_of(sample, layout)) scores.push_back(*score);
  }
  if (std::ranges::none_of(scores, &Score::convincing)) {
    return doubt_all(any.scheduler == kUnknownScheduler
                         ? "No way of dealing the lanes to schedulers explains how long they took. A scheduler column "
                           "can say which lanes share one."
                         : "The time that each scheduler was busy does not match its lanes' work.");
  }
  // Beside a layout that explains every end, one that only roughly explains the total is no rival.
  if (std::ranges::any_of(scores, &Score::is_exact))
    std::erase_if(scores, [](const Score& score) { return 2 * score.balanced < score.tests; });
  evidence.low_id_first = best_tally(scores, 0, kLowId, kLowIdWhole);
  evidence.high_id_first = best_tally(scores, 1, kHighId, kHighIdWhole);
  evidence.round_robin = best_tally(scores, 2, kShortTurns, kRotationDownWhole);
  evidence.ready_first = best_tally(scores, 3, kOldest, kOldest);
  evidence.doubts[kFixedPriority] = doubt_about(kFixedPriority, evidence.priority(), scores);
  evidence.doubts[kRoundRobin] = doubt_about(kRoundRobin, evidence.round_robin, scores);
  evidence.doubts[kReadyFirst] = doubt_about(kReadyFirst, evidence.ready_first, scores);
}

}  // namespace rocescope::arbitration
