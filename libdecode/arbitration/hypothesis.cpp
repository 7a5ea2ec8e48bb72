#include "libdecode/arbitration/hypothesis.h"

#include <fmt/core.h>

#include <algorithm>

#include "libdecode/wire/text.h"

namespace rocescope::arbitration {
namespace {

constexpr std::array kPolicies{kFixedPriority, kRoundRobin, kReadyFirst};

// A lane can stall for reasons that no record shows, so a few exceptions neither confirm nor refute a policy.
constexpr double kNearlyAll = 0.95;
constexpr double kTooMany = 0.2;
constexpr double kMost = 0.5;

bool reaches(std::uint64_t count, double share, const Tally& tally) {
  return count >= kFewestTests && static_cast<double>(count) >= share * static_cast<double>(tally.tests);
}

Verdict verdict_on_policy(Hypothesis policy, const Judgements& all) {
  const Tally& tally = all[policy].tally;
  if (reaches(tally.against, kTooMany, tally)) return Verdict::kRuledOut;
  const auto beats = [&](Hypothesis rival) {
    const Tally& other = all[rival].tally;
    return rival == policy || reaches(other.against, kTooMany, other) ||
           (tally.in_favour >= other.in_favour + kFewestTests && !reaches(other.in_favour, kMost, other));
  };
  return reaches(tally.in_favour, kNearlyAll, tally) && std::ranges::all_of(kPolicies, beats) ? Verdict::kSupported
                                                                                              : Verdict::kUndecided;
}

Verdict verdict_on_effect(const Tally& tally) {
  if (reaches(tally.in_favour, kMost, tally)) return Verdict::kSupported;
  return reaches(tally.against, kNearlyAll, tally) ? Verdict::kRuledOut : Verdict::kUndecided;
}

std::string sentence(const Judgement& judgement, const Wording::Claim& claim, std::string_view noun,
                     std::string_view side) {
  const Tally& tally = judgement.tally;
  const std::string tests = wire::counted(tally.tests, noun);
  if (judgement.verdict == Verdict::kSupported)
    return fmt::format("In {} of {}, {}.", tally.in_favour, tests, fmt::format(fmt::runtime(claim.in_favour), side));
  if (judgement.verdict == Verdict::kRuledOut)
    return fmt::format("In {} of {}, {}.", tally.against, tests, fmt::format(fmt::runtime(claim.against), side));
  if (tally.tests == 0) return fmt::format("Nothing tested it. That takes {}.", claim.needs);
  if (tally.tests < kFewestTests) return fmt::format("Only {} tested it, and it takes {}.", tests, kFewestTests);
  if (tally.against == 0)
    return fmt::format("None of {} contradicts it, but they have another explanation too. Deciding takes {}.", tests,
                       claim.needs);
  return fmt::format("Of {}, {} spoke for it and {} against.", tests, tally.in_favour, tally.against);
}

}  // namespace

std::string_view name_of(Hypothesis hypothesis) {
  constexpr std::array<std::string_view, kHypothesisCount> kNames{"fixed_priority", "round_robin", "ready_first",
                                                                  "stall_dependence", "resource_arbitration"};
  return kNames.at(hypothesis);
}

std::string_view name_of(Verdict verdict) {
  constexpr std::array<std::string_view, 3> kNames{"undecided", "supported", "ruled_out"};
  return kNames.at(static_cast<std::size_t>(verdict));
}

Judgements judge(const Evidence& evidence, const Wording& wording) {
  Judgements all;
  if (!evidence.obstacle.empty()) {
    for (Judgement& judgement : all) judgement.evidence = evidence.obstacle;
    return all;
  }
  const bool low_first = evidence.low_id_first.against <= evidence.high_id_first.against;
  all[kFixedPriority].tally = low_first ? evidence.low_id_first : evidence.high_id_first;
  all[kRoundRobin].tally = evidence.round_robin;
  all[kReadyFirst].tally = evidence.ready_first;
  all[kStallDependence] = {verdict_on_effect(evidence.stalls), evidence.stalls};
  all[kResourceArbitration] = {verdict_on_effect(evidence.resource), evidence.resource};
  // Where other ids stand in, a priority may follow the true ones, and only mutual waits refute it.
  Tally& priority = all[kFixedPriority].tally;
  const bool any_order = evidence.ids_are_foreign && reaches(priority.against, kTooMany, priority);
  if (any_order) priority = evidence.any_order;
  for (const Hypothesis policy : kPolicies) all[policy].verdict = verdict_on_policy(policy, all);
  auto claims = wording.claims;
  if (any_order) claims[kFixedPriority] = {"", "two lanes each waited for the other", "the lanes' own ids"};
  for (std::size_t index = 0; index < kHypothesisCount; ++index) {
    Judgement& judgement = all[index];
    if (any_order && all[kFixedPriority].verdict != Verdict::kRuledOut && index <= kReadyFirst &&
        judgement.verdict == Verdict::kSupported)
      judgement.verdict = Verdict::kUndecided;
    judgement.evidence = sentence(judgement, claims[index], wording.noun, low_first ? "lower" : "higher");
  }
  return all;
}

}  // namespace rocescope::arbitration
