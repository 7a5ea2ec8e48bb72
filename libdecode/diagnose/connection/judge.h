#pragma once

#include <optional>

#include "libdecode/diagnose/connection/case.h"

namespace rocescope::diagnose {

// All rules together, on one lane.
struct LaneVerdict {
  State state = State::kRecovered;
  Nanoseconds cost = 0;
  Verdict verdict;
  std::optional<std::uint32_t> retries;

  // When one direction's refusal kills the QPs, the other's timeouts are its consequence.
  bool worse_than(const LaneVerdict& other) const {
    const auto rank = [](const LaneVerdict& each) {
      return std::tuple(each.state, each.verdict.status_basis == StatusBasis::kObserved, each.cost);
    };
    return rank(*this) > rank(other);
  }
};

// Empty if the lane is healthy.
std::optional<LaneVerdict> judge_lane(const Case& c);

// The connection's figures and notes, with the worse of its lanes' verdicts.
ConnectionReport report_connection(const Setting& setting, const flow::Connection& connection,
                                   std::optional<LaneVerdict> worst);

}  // namespace rocescope::diagnose
