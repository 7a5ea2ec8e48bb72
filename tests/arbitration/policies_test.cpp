#include <fmt/core.h>
#include <gmock/gmock.h>

#include <deque>
#include <numeric>
#include <random>

#include "libdecode/arbitration/analyze.h"
#include "libdecode/arbitration/turn_evidence.h"
#include "tests/arbitration/verdicts.h"

// Verdicts against a scheduler that works tick by tick, and shares no code with the analysis.
namespace rocescope::test {
namespace {

using arbitration::Group;
using testing::HasSubstr;
using testing::Not;

enum Policy : std::uint8_t {
  kLow,
  kHigh,
  kRotate,
  kQueue,
  kOldest,
  kNewest,
  kShortest,
  kLottery,
  kWeighted,
  kStarving,
  kNone
};
constexpr unsigned kWhole = 1'000'000;  // A turn that ends with the job.

struct Job {
  unsigned lane = 0;
  unsigned start = 0;
  unsigned size = 0;
  unsigned done = 0;
  unsigned end = 0;
};

struct Machine {
  Policy policy = kRotate;
  unsigned turn = 1;
  unsigned lanes = 16;
  unsigned schedulers = 4;
  unsigned stagger = 2;
  std::vector<unsigned> sizes{400};
  unsigned jobs = 1;  // Of each lane.
  unsigned runs = 20;
  bool shuffled = true;
  bool alone = true;
  unsigned seed = 1;

  std::string text() const {
    return fmt::format(
        "policy {} turn {} lanes {} schedulers {} stagger {} sizes {}x{} jobs {} shuffled {} alone {} seed {}", +policy,
        turn, lanes, schedulers, stagger, sizes.size(), sizes[0], jobs, shuffled, alone, seed);
  }

  std::vector<Job> post(std::mt19937& random) const {
    std::vector<unsigned> order(lanes);
    std::iota(order.begin(), order.end(), 0);
    std::vector<Job> posted;
    for (unsigned round = 0; round < jobs; ++round) {
      if (shuffled) std::ranges::shuffle(order, random);
      for (const unsigned lane : order)
        posted.push_back({lane, static_cast<unsigned>(posted.size()) * stagger, sizes[random() % sizes.size()]});
    }
    return posted;
  }
};

class Scheduler {
 public:
  Scheduler(const Machine& machine, std::mt19937& random)
      : machine_(machine), random_(random), queues_(machine.lanes), served_(machine.lanes) {}

  void add(Job& job) {
    queues_[job.lane].push_back(&job);
    ++jobs_;
  }

  // Calls `on_step` with each tick's job, before the step is done.
  void run(const std::function<void(unsigned tick, const Job&)>& on_step) {
    for (; jobs_ > 0; ++tick_) {
      if (left_ == 0 || !is_ready(holder_)) choose();
      if (left_ == 0) continue;
      Job& job = *queues_[holder_].front();
      on_step(tick_, job);
      --left_;
      served_[holder_] = tick_ + 1;
      if (++job.done < job.size) continue;
      job.end = tick_ + 1;
      queues_[holder_].pop_front();
      --jobs_;
      if (machine_.turn == kWhole) left_ = 0;
    }
  }

 private:
  bool is_ready(unsigned lane) const { return !queues_[lane].empty() && queues_[lane].front()->start <= tick_; }

  unsigned rank(const Job& job) {
    const unsigned ahead = (job.lane + machine_.lanes - holder_ - 1) % machine_.lanes;
    switch (machine_.policy) {
      case kLow: return job.lane;
      case kHigh: return kWhole - job.lane;
      case kQueue: return std::max(2 * job.start, 2 * served_[job.lane] + 1);
      case kOldest: return job.start;
      case kNewest: return kWhole - job.start;
      case kShortest: return job.size - job.done;
      case kLottery: return random_() % kWhole;
      case kStarving: return job.lane == 0 && rounds_ % 4 != 0 ? kWhole : ahead;
      default: return ahead;
    }
  }

  void choose() {
    std::pair best(UINT32_MAX, 0U);
    for (unsigned lane = 0; lane < machine_.lanes; ++lane) {
      if (is_ready(lane)) best = std::min(best, {rank(*queues_[lane].front()), lane});
    }
    left_ = 0;
    if (best.first == UINT32_MAX) return;
    holder_ = best.second;
    rounds_ += holder_ == 1 ? 1 : 0;
    left_ = machine_.turn * (machine_.policy == kWeighted && holder_ == 0 ? 2 : 1);
  }

  const Machine& machine_;
  std::mt19937& random_;
  std::vector<std::deque<Job*>> queues_;
  std::vector<unsigned> served_;
  unsigned jobs_ = 0;
  unsigned tick_ = 0;
  unsigned holder_ = 0;
  unsigned left_ = 0;
  unsigned rounds_ = 0;
};

Group traced(const Machine& machine) {
  std::mt19937 random(machine.seed);
  const unsigned overhead = machine.policy == kNone ? 100 : 0;
  const auto entry = [](const Job& job) {
    return arbitration::Trace::Entry{job.lane, 0, 1.0L * job.start, 1.0L * job.end, 1.0 * job.size, 1};
  };
  arbitration::Trace::Probe probe{.modes = {""}, .cases = {{"all"}}};
  for (unsigned run = 0; run < machine.runs; ++run) {
    std::vector<Job> jobs = machine.post(random);
    std::ranges::sort(jobs, {}, &Job::lane);
    for (Job& job : jobs) job.end = job.start + overhead + job.size;
    for (unsigned index = 0; index < machine.schedulers && machine.policy != kNone; ++index) {
      Scheduler scheduler(machine, random);
      for (unsigned lane = index; lane < machine.lanes; lane += machine.schedulers) scheduler.add(jobs[lane]);
      scheduler.run([](unsigned, const Job&) {});
    }
    std::ranges::transform(jobs, std::back_inserter(probe.cases[0].runs.emplace_back()), entry);
  }
  const unsigned size = machine.sizes.back();
  if (machine.alone) probe.cases.push_back({"alone", {{entry({.size = size, .end = overhead + size})}}});
  return arbitration::analyze_trace({.probes = {probe}}).at(0);
}

// As a tap at the sender sees it, with a packet in each tick.
Group tapped(const Machine& machine, bool reads) {
  constexpr Nanoseconds kTick = 100;
  std::mt19937 random(machine.seed);
  std::vector<arbitration::Turn> turns;
  std::vector<std::uint32_t> ids;
  std::vector<std::size_t> last(machine.lanes);
  for (unsigned run = 0; run < machine.runs; ++run) {
    std::vector<Job> jobs = machine.post(random);
    Scheduler scheduler(machine, random);
    for (Job& job : jobs) scheduler.add(job);
    const Nanoseconds zero = kTick * kWhole * run;
    scheduler.run([&](unsigned tick, const Job& job) {
      if (turns.empty() || ids.back() != job.lane || turns.back().start < zero) {
        const std::size_t previous = std::exchange(last[job.lane], turns.size() + 1);
        turns.push_back({.start = zero + kTick * tick,
                         .asked = reads && job.done == 0 ? zero + kTick * job.start - 30 : arbitration::kNotAsked,
                         .since_previous = static_cast<std::uint32_t>(previous == 0 ? 0 : last[job.lane] - previous),
                         .lane = job.lane,
                         .largest = 1024,
                         .wait = job.done > 0 ? arbitration::Wait::kCut : arbitration::Wait::kUnknown});
        ids.push_back(job.lane);
      }
      arbitration::Turn& turn = turns.back();
      if (turn.messages == 1 && job.done == 0) turn.first_bytes = turn.bytes;
      turn.messages += turn.packets++ == 0 || job.done == 0 ? 1 : 0;
      turn.bytes += turn.largest;
      turn.end = zero + kTick * tick;
      turn.unfinished = job.done + 1 < job.size;
    });
  }
  arbitration::TurnEvidence evidence;
  evidence.shares.resize(machine.lanes);
  arbitration::weigh_turns(turns, ids, {.quickest_read = 30}, evidence);
  std::vector<std::string> names(machine.lanes);
  for (unsigned lane = 0; lane < machine.lanes; ++lane) names[lane] = std::to_string(lane);
  return {.judgements = arbitration::judge_turns(evidence, names)};
}

// The hypothesis that is true of it; npos if none is.
std::size_t truth_of(const Machine& machine) {
  if (machine.policy <= kHigh) return arbitration::kFixedPriority;
  if (machine.policy == kOldest) return arbitration::kReadyFirst;
  return machine.policy <= kQueue ? std::size_t{arbitration::kRoundRobin} : std::string::npos;
}

void expect_no_wrong_verdict(const Machine& machine, const Group& group) {
  const std::string signs = policies_of(group);
  const std::size_t truth = truth_of(machine);
  EXPECT_TRUE(truth == std::string::npos || signs[truth] != '-') << signs << ": " << machine.text();
  for (std::size_t policy = 0; policy < signs.size(); ++policy)
    EXPECT_TRUE(signs[policy] != '+' || policy == truth) << signs << ": " << machine.text();
}

Machine draw(unsigned seed, bool port) {
  std::mt19937 random(seed);
  const auto pick = [&]<typename Value>(std::initializer_list<Value> values) {
    return values.begin()[random() % values.size()];
  };
  using Sizes = std::vector<unsigned>;
  Machine machine{.policy = static_cast<Policy>(random() % (port ? kNone : kNone + 1)), .seed = seed};
  machine.schedulers = port ? 1 : pick({1U, 1U, 2U, 3U, 4U, 5U, 8U});
  machine.lanes = machine.schedulers * pick({2U, 3U, 4U, port ? 8U : 2U}) + pick({0U, 0U, 1U});
  machine.sizes = port ? pick({Sizes{32}, Sizes{8, 16, 24, 32}, Sizes{16, 64}})
                       : pick({Sizes{200}, Sizes{25, 200}, Sizes{50, 100, 200}});
  machine.turn = port ? pick({1U, 1U, 2U, 4U, kWhole}) : pick({1U, 1U, 1U, 4U, 16U, 64U, 150U, kWhole});
  machine.stagger = pick({0U, 1U, 3U, 10U, 40U});
  machine.jobs = port ? pick({1U, 1U, 2U, 4U}) : 1;
  machine.runs = pick({6U, 12U, 30U});
  machine.shuffled = random() % 4 != 0;
  machine.alone = random() % 2 == 0;
  // With turns that outlast the work, these are other policies: a queue is ready-first, and weights do nothing.
  if (machine.turn == kWhole && machine.policy == kQueue) machine.policy = kOldest;
  if (machine.turn == kWhole && machine.policy == kWeighted) machine.policy = kRotate;
  if (machine.turn == kWhole && machine.policy == kStarving && machine.jobs == 1) machine.jobs = 2;
  // A trace shows weights only where they change the ends: with short turns, and a favoured lane that has a rival.
  if (!port && machine.policy == kWeighted) machine.turn = 1;
  // Among messages of one size, shortest-first is only its rule for ties.
  if (port && machine.policy == kShortest) machine.sizes = {8, 16, 24, 32};
  if (!port && machine.policy == kStarving) machine.policy = kLottery;
  return machine;
}

TEST(Policies, NoVerdictOnATraceIsWrong) {
  for (unsigned seed = 0; seed < 1000; ++seed) expect_no_wrong_verdict(draw(seed, false), traced(draw(seed, false)));
}

TEST(Policies, NoVerdictOnAPortIsWrong) {
  for (unsigned seed = 0; seed < 3000; ++seed)
    expect_no_wrong_verdict(draw(seed, true), tapped(draw(seed, true), seed % 2 == 0));
}

TEST(Policies, ClearTracesAreDecidedWithAnyNumberOfSchedulers) {
  for (const unsigned schedulers : {1U, 2U, 3U, 4U, 8U}) {
    for (const unsigned stagger : {1U, 10U}) {
      for (const auto& [policy, want] : {std::pair(kLow, "+--"), std::pair(kHigh, "+--"), std::pair(kOldest, "--+"),
                                         std::pair(kRotate, "-+?"), std::pair(kNewest, "---")}) {
        const Machine machine{policy, 1, 4 * schedulers, schedulers, stagger, {400, 800}, 1, 40};
        EXPECT_EQ(policies_of(traced(machine)), want) << machine.text();
      }
    }
  }
}

TEST(Policies, TracesThatImitateAPolicy) {
  const std::pair<Machine, const char*> cases[] = {
      {{.stagger = 40, .runs = 40}, "-+?"},
      {{.policy = kLottery, .stagger = 40, .runs = 40}, "-??"},
      {{.policy = kLottery, .stagger = 0, .sizes = {500, 4000}}, "-??"},
      {{.policy = kWeighted, .lanes = 2, .schedulers = 1}, "---"},
      {{.policy = kNewest, .shuffled = false}, "?--"},
      {{.turn = 64, .sizes = {50, 400}}, "-?-"},
      {{.policy = kNone, .sizes = {100, 800}, .alone = false}, "???"},
  };
  for (const auto& [machine, want] : cases) EXPECT_EQ(policies_of(traced(machine)), want) << machine.text();
}

TEST(Policies, WhatIsAskedForIsMissingFromTheTrace) {
  EXPECT_THAT(traced({}).judgements[1].evidence, HasSubstr("unequal workloads"));
  EXPECT_THAT(traced({.alone = false}).judgements[1].evidence, HasSubstr("one lane alone"));
  EXPECT_THAT(traced({.turn = 16, .sizes = {50, 400}}).judgements[1].evidence, Not(HasSubstr("Deciding takes")));
  EXPECT_THAT(traced({.policy = kNone}).judgements[1].evidence, HasSubstr("may not compete"));
}

TEST(Policies, WholeReadsTellArbitersApart) {
  for (const auto& [policy, want] : {std::pair(kLow, "+?-"), std::pair(kRotate, "-+-"), std::pair(kOldest, "-?+"),
                                     std::pair(kLottery, "-?-"), std::pair(kShortest, "-?-")})
    EXPECT_EQ(policies_of(tapped({policy, kWhole, 8, 1, 8, {8, 16, 24, 32}, 1, 50}, true)), want) << +policy;
}

TEST(Policies, NewestFirstIsNoPriority) {
  for (const bool reads : {false, true}) {
    Machine machine{kNewest, 1, 4, 1, 8, {16, 24, 32}, 1, 30, false};
    EXPECT_THAT(tapped(machine, reads).judgements[0].evidence, HasSubstr("newest-first would give the same"));
    machine.policy = kHigh;
    machine.shuffled = true;
    EXPECT_EQ(policies_of(tapped(machine, reads)), "+--");
  }
}

TEST(Policies, AFavouredOrStarvedQpIsNamed) {
  for (const unsigned lanes : {2U, 4U, 32U}) {
    const Group group = tapped({kWeighted, 4, lanes, 1, 1, {128}}, false);
    EXPECT_EQ(policies_of(group)[1], '-');
    EXPECT_THAT(group.judgements[1].evidence, HasSubstr("Turns are unequal: QP 0 gets 8.0 packets a turn, where"));
  }
  const Group group = tapped({kStarving, 1, 32, 1, 1, {128}}, false);
  EXPECT_EQ(policies_of(group)[1], '-');
  EXPECT_THAT(group.judgements[1].evidence, HasSubstr("Turns are unequal: QP 0 missed a round"));
}

}  // namespace
}  // namespace rocescope::test
