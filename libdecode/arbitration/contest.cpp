#include "libdecode/arbitration/contest.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

namespace rocescope::arbitration {
namespace {

// Both are shares of a lane's duration. What lies between them is neither a fit nor a miss.
constexpr double kClose = 0.02;
constexpr double kFar = 0.15;
constexpr double kOfLottery = 0.3;  // Of the scatter that drawing lots for each step would give.
constexpr double kNever = std::numeric_limits<double>::infinity();

using Ends = std::vector<double>;

Ends costs_of(Contest contest) {
  const double step = step_cost(contest);
  Ends costs;
  for (const Record& record : contest) costs.push_back(step * record.work());
  return costs;
}

// Lowest goes first. `last` is the lane that went before, if any.
using Rank = std::pair<double, double>;
using Ranking = Rank (*)(const Record& lane, double left, const Record* last);

Ends serve_by_rank(Contest contest, Ends left, Ranking rank, bool whole) {
  Ends ends(contest.size(), kNever);
  const Record* last = nullptr;
  double now = contest.front().start;
  for (std::size_t done = 0, arrived = 0; done < contest.size();) {
    if (done == arrived) now = std::max(now, contest[arrived].start);
    while (arrived < contest.size() && contest[arrived].start <= now) ++arrived;
    std::size_t best = 0;
    Rank best_rank{kNever, kNever};
    for (std::size_t lane = 0; lane < arrived; ++lane) {
      if (ends[lane] != kNever) continue;
      if (const Rank own = rank(contest[lane], left[lane], last); own < best_rank) {
        best = lane;
        best_rank = own;
      }
    }
    last = &contest[best];
    if (!whole && arrived < contest.size() && contest[arrived].start < now + left[best] * (1 - 1e-9)) {
      left[best] -= contest[arrived].start - now;
      now = contest[arrived].start;
    } else {
      ends[best] = now += left[best];
      ++done;
    }
  }
  return ends;
}

// With short turns, each of n ready lanes advances at 1/n of the full pace.
Ends serve_equally(Contest contest, Ends left) {
  Ends ends(contest.size());
  std::vector<std::size_t> ready;
  double now = contest.front().start;
  for (std::size_t arrived = 0; arrived < contest.size() || !ready.empty();) {
    const auto next = std::ranges::min_element(ready, {}, [&](std::size_t lane) { return left[lane]; });
    const auto count = static_cast<double>(ready.size());
    const double end = ready.empty() ? kNever : now + left[*next] * count;
    const bool arrives = arrived < contest.size() && contest[arrived].start < end;
    const double then = arrives ? contest[arrived].start : end;
    for (const std::size_t lane : ready) left[lane] -= (then - now) / count;
    now = then;
    if (arrives) {
      ready.push_back(arrived++);
    } else {
      ends[*next] = now;
      ready.erase(next);
    }
  }
  return ends;
}

// A tie goes as it was seen to go, since the policy allows either.
Ranking ranking_of(Model model) {
  switch (model) {
    case kLowId:
    case kLowIdWhole: return [](const Record& lane, double, const Record*) { return Rank(lane.lane, 0); };
    case kHighId:
    case kHighIdWhole: return [](const Record& lane, double, const Record*) { return Rank(~lane.lane, 0); };
    case kRotationUpWhole:
      return [](const Record& lane, double, const Record* last) {
        return Rank(last != nullptr ? lane.lane - last->lane : 0, lane.end);
      };
    case kRotationDownWhole:
      return [](const Record& lane, double, const Record* last) {
        return Rank(last != nullptr ? last->lane - lane.lane : 0, lane.end);
      };
    case kOldest: return [](const Record& lane, double, const Record*) { return Rank(lane.start, lane.end); };
    case kNewest:
    case kNewestWhole: return [](const Record& lane, double, const Record*) { return Rank(-lane.start, lane.end); };
    default: return [](const Record& lane, double left, const Record*) { return Rank(left, lane.lane); };
  }
}

Ends predict(Contest contest, const Ends& costs, Model model) {
  if (model == kShortTurns) return serve_equally(contest, costs);
  const bool interrupts = model == kLowId || model == kHighId || model == kNewest || model == kShortest;
  return serve_by_rank(contest, costs, ranking_of(model), !interrupts);
}

// The greatest, as a share of the lane's duration.
double error_of(Contest contest, const Ends& ends) {
  double worst = 0;
  for (std::size_t lane = 0; lane < contest.size(); ++lane) {
    const Record& record = contest[lane];
    worst = std::max(worst, std::abs(record.end - ends[lane]) / (std::min(record.end, ends[lane]) - record.start));
  }
  return worst;
}

// Drawing lots gives equal shares too, but less exactly.
bool beats_lottery(Contest contest, const Ends& ends) {
  const double step = step_cost(contest);
  const auto count = static_cast<double>(contest.size());
  for (std::size_t lane = 0; lane < contest.size(); ++lane) {
    const double scatter = step * std::sqrt(contest[lane].work() * count * (count - 1));
    if (std::abs(contest[lane].end - ends[lane]) > kOfLottery * scatter) return false;
  }
  return true;
}

// Under a priority, a lane waits only for those that outrank it, and for one turn that had begun before it.
template <typename Outranks>
bool waits_too_long(Contest contest, const Ends& costs, Outranks outranks) {
  return std::ranges::any_of(contest, [&](const Record& record) {
    double ahead = 0;
    double begun = 0;
    for (std::size_t other = 0; other < contest.size(); ++other) {
      if (!contest[other].overlaps(record)) continue;
      if (!outranks(record.lane, contest[other].lane)) {
        ahead += costs[other];
      } else if (contest[other].start < record.start) {
        begun = std::max(begun, costs[other]);
      }
    }
    return record.duration() > (1 + kFar) * (ahead + begun);
  });
}

// Of two lanes that take equal turns, the one with the first turn ends first, unless it has more to do.
bool is_overtaken(const Record& record, Contest contest) {
  return std::ranges::any_of(contest, [&](const Record& later) {
    return later.start > record.start && later.work() >= record.work() &&
           record.end - later.end > kFar * record.duration();
  });
}

}  // namespace

double step_cost(Contest contest) {
  double work = 0;
  for (const Record& record : contest) work += record.work();
  return (std::ranges::max(contest, {}, &Record::end).end - contest.front().start) / work;
}

Outcome outcome_of(Contest contest) {
  const Ends costs = costs_of(contest);
  Outcome outcome;
  for (std::size_t model = 0; model < kModelCount; ++model) {
    const Ends ends = predict(contest, costs, static_cast<Model>(model));
    const double error = error_of(contest, ends);
    outcome.fits[model] = error <= kClose && (model != kShortTurns || beats_lottery(contest, ends));
    outcome.misses[model] = error > kFar;
    if (model != kShortTurns) continue;
    const auto [first, last] = std::ranges::minmax(ends);
    outcome.ends_apart = last - first > kFar * (last - contest.front().start);
  }
  outcome.against_low_id = waits_too_long(contest, costs, std::less());
  outcome.against_high_id = waits_too_long(contest, costs, std::greater());
  outcome.against_ready_first =
      std::ranges::any_of(contest, [&](const Record& record) { return is_overtaken(record, contest); });

  // Only a lane that found the scheduler idle surely had the first turn. Turns that outlast the work show their order.
  const Ranking as_seen = [](const Record& lane, double, const Record*) { return Rank(lane.end, 0); };
  outcome.against_round_robin = contest[0].start < contest[1].start && is_overtaken(contest[0], contest);
  outcome.uninterrupted = error_of(contest, serve_by_rank(contest, costs, as_seen, true)) <= kClose;
  outcome.out_of_rotation = outcome.uninterrupted && outcome.misses[kShortTurns] && outcome.misses[kRotationUpWhole] &&
                            outcome.misses[kRotationDownWhole];
  return outcome;
}

}  // namespace rocescope::arbitration
