#include "libdecode/arbitration/hypothesis.h"

#include <fmt/core.h>

#include <algorithm>

#include "libdecode/base/text.h"

namespace rocescope::arbitration {
namespace {

// A lane can stall for reasons that no record shows, so a few exceptions neither confirm nor refute a policy.
constexpr double kNearlyAll = 0.95;
constexpr double kTooMany = 0.2;
constexpr double kMost = 0.5;

bool reaches(std::uint64_t count, double share, const Tally& tally) {
  return count >= kFewestTests && static_cast<double>(count) >= share * static_cast<double>(tally.tests);
}

Verdict verdict_on_policy(const Tally& tally) {
  if (is_refuted(tally)) return Verdict::kRuledOut;
  return nearly_all_agree(tally) ? Verdict::kSupported : Verdict::kUndecided;
}

Verdict verdict_on_effect(const Tally& tally) {
  if (reaches(tally.in_favour, kMost, tally)) return Verdict::kSupported;
  return reaches(tally.against, kNearlyAll, tally) ? Verdict::kRuledOut : Verdict::kUndecided;
}

std::string sentence(const Judgement& judgement, const Wording::Claim& claim, std::string_view noun,
                     std::string_view side, const std::string& doubt) {
  const Tally& tally = judgement.tally;
  const std::string tests = counted(tally.tests, noun);
  if (judgement.verdict == Verdict::kSupported)
    return fmt::format("In {} of {}, {}.", tally.in_favour, tests, fmt::format(fmt::runtime(claim.in_favour), side));
  if (judgement.verdict == Verdict::kRuledOut)
    return fmt::format("In {} of {}, {}.", tally.against, tests, fmt::format(fmt::runtime(claim.against), side));
  const std::string why = doubt.empty() ? "" : " " + doubt;
  if (tally.tests == tally.empty) return "Nothing tested it." + why;
  if (tally.tests < kFewestTests) return fmt::format("Only {} tested it, and it takes {}.", tests, kFewestTests);
  return fmt::format("Of {}, {} spoke for it and {} against.{}", tests, tally.in_favour, tally.against, why);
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

bool nearly_all_agree(const Tally& tally) {
  return reaches(tally.in_favour, kNearlyAll, {.tests = tally.tests - tally.empty});
}

bool is_refuted(const Tally& tally) { return reaches(tally.against, kTooMany, tally); }

bool Evidence::favours_low_ids() const {
  return std::pair(low_id_first.against, high_id_first.in_favour) <=
         std::pair(high_id_first.against, low_id_first.in_favour);
}

std::string rival_doubt(std::string_view rival, std::string_view needs) {
  return fmt::format("But {} would give the same. Deciding takes {}.", rival, needs);
}

Judgements judge(const Evidence& evidence, const Wording& wording) {
  Judgements all;
  if (!evidence.obstacle.empty()) {
    for (Judgement& judgement : all) judgement.evidence = evidence.obstacle;
    return all;
  }
  const std::array tallies{evidence.priority(), evidence.round_robin, evidence.ready_first, evidence.stalls,
                           evidence.resource};
  for (std::size_t index = 0; index < kHypothesisCount; ++index) {
    Judgement& judgement = all[index];
    judgement.tally = tallies[index];
    judgement.verdict = index < kPolicyCount ? verdict_on_policy(judgement.tally) : verdict_on_effect(judgement.tally);
    if (judgement.verdict == Verdict::kSupported && !evidence.doubts[index].empty())
      judgement.verdict = Verdict::kUndecided;
    judgement.evidence = sentence(judgement, wording.claims[index], wording.noun,
                                  evidence.favours_low_ids() ? "lower" : "higher", evidence.doubts[index]);
  }
  return all;
}

}  // namespace rocescope::arbitration
