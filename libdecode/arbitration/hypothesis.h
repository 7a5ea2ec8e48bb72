#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

// From counted observations to verdicts, by the same rules for QPs and warps.
namespace rocescope::arbitration {

// The first three are rival policies. The other two are effects, which go with any of them.
enum Hypothesis : std::uint8_t { kFixedPriority, kRoundRobin, kReadyFirst, kStallDependence, kResourceArbitration };
inline constexpr std::size_t kPolicyCount = 3;
inline constexpr std::size_t kHypothesisCount = 5;
std::string_view name_of(Hypothesis hypothesis);

enum class Verdict : std::uint8_t { kUndecided, kSupported, kRuledOut };
std::string_view name_of(Verdict verdict);

// Fewer observations than this decide nothing.
inline constexpr std::uint64_t kFewestTests = 5;

// An observation that is neither for nor against is one that a rival explains as well.
enum class Vote : std::uint8_t { kNeither, kFor, kAgainst };

struct Tally {
  std::uint64_t tests = 0;
  std::uint64_t in_favour = 0;
  std::uint64_t against = 0;
  std::uint64_t empty = 0;  // Tests that could hardly have failed.

  void add(Vote vote) {
    ++tests;
    in_favour += vote == Vote::kFor ? 1 : 0;
    against += vote == Vote::kAgainst ? 1 : 0;
  }
  void add(bool agrees) { add(agrees ? Vote::kFor : Vote::kAgainst); }
};

bool nearly_all_agree(const Tally& tally);
bool is_refuted(const Tally& tally);

struct Evidence {
  Tally low_id_first;
  Tally high_id_first;
  Tally round_robin;
  Tally ready_first;
  Tally stalls;
  Tally resource;
  std::array<std::string, kHypothesisCount> doubts;  // Why each cannot be supported, whatever its tally.
  std::string obstacle;                              // Why nothing can be decided, if that is so.

  bool favours_low_ids() const;
  const Tally& priority() const { return favours_low_ids() ? low_id_first : high_id_first; }
};

std::string rival_doubt(std::string_view rival, std::string_view needs);

// How one kind of observation reads in a sentence: "in 9 of 10 NOUNs ...".
struct Wording {
  struct Claim {
    std::string_view in_favour;
    std::string_view against;
  };

  std::string_view noun;
  std::array<Claim, kHypothesisCount> claims;  // {} in those of fixed priority stands for "lower" or "higher".
};

struct Judgement {
  Verdict verdict = Verdict::kUndecided;
  Tally tally;
  std::string evidence;
};
using Judgements = std::array<Judgement, kHypothesisCount>;

Judgements judge(const Evidence& evidence, const Wording& wording);

}  // namespace rocescope::arbitration
