#include "libdecode/check/expectation.h"

#include <fmt/core.h>

#include <utility>

#include "libdecode/base/text.h"

namespace rocescope::check {
namespace {

using result::ConnectionReport;
using result::State;

std::string outcome_text(const ConnectionReport& connection) {
  std::string text = fmt::format("{} {}", connection.ends[0].text(), name_of(connection.state));
  if (!connection.verdict) return text;
  const result::Verdict& verdict = *connection.verdict;
  if (verdict.wc_status && connection.state == State::kFailed)
    text.append(" with ").append(wire::info_of(*verdict.wc_status).name);
  const char* separator = ": ";
  for (const result::Scenario candidate : verdict.candidates)
    text.append(std::exchange(separator, " or ")).append(info_of(candidate).id);
  return text;
}

bool fulfils(const Expectation& expectation, const ConnectionReport& connection) {
  if (connection.state != State::kFailed || !connection.verdict) return false;
  if (expectation.status) return connection.verdict->wc_status == expectation.status;
  return std::ranges::count(connection.verdict->candidates, *expectation.scenario) > 0;
}

bool is_injected(result::Scenario scenario, Rule rule) {
  switch (scenario) {
    case result::Scenario::kPsnHole: return rule == Rule::kPsnSkipped;
    case result::Scenario::kRange: return rule == Rule::kWriteLength || rule == Rule::kPsnReused;
    case result::Scenario::kReadDuplicate: return rule == Rule::kReadDepth;
    default: return false;
  }
}

void excuse_injection(const Expectation& expectation, const ConnectionReport& connection, Findings& findings) {
  std::erase_if(findings.violations, [&](const Violation& violation) {
    if (!is_injected(*expectation.scenario, violation.rule) || std::ranges::count(connection.ends, violation.peer) == 0)
      return false;
    findings.notes.push_back(
        {"injected_fault", violation.frame, violation.repeats + 1,
         fmt::format("{} breaks the rule {} on purpose.", expectation.name, info_of(violation.rule).name)});
    return true;
  });
}

}  // namespace

std::optional<Expectation> expectation_named(std::string_view name) {
  if (const auto scenario = result::scenario_named(upper_case(name))) return Expectation{upper_case(name), scenario};
  const std::string word = lower_case(name);
  if (word == "healthy" || word == "recovered")
    return Expectation{.name = word, .allows_recovery = word == "recovered"};
  const auto status = wire::wc_status_named(name);
  if (!status) return std::nullopt;
  const bool success = status == wire::WcStatus::kSuccess;
  return Expectation{std::string(wire::info_of(*status).name), std::nullopt, success ? std::nullopt : status, success};
}

ExpectationResult compare(const Expectation& expectation, const result::CaptureReport& diagnosis, Findings& findings) {
  if (diagnosis.connections.empty()) return {expectation.name, false, "no connection"};
  const ConnectionReport& worst = diagnosis.connections[diagnosis.worst_first().front()];
  ExpectationResult result{expectation.name, false,
                           worst.state == State::kHealthy ? "every connection is healthy" : outcome_text(worst)};
  if (!expectation.scenario && !expectation.status) {
    const State wanted = expectation.allows_recovery ? State::kRecovered : State::kHealthy;
    result.met = expectation.name == "recovered" ? worst.state == wanted : worst.state <= wanted;
    return result;
  }
  for (const ConnectionReport& connection : diagnosis.connections) {
    if (!fulfils(expectation, connection)) continue;
    if (!std::exchange(result.met, true)) result.actual = outcome_text(connection);
    if (expectation.scenario) excuse_injection(expectation, connection, findings);
  }
  return result;
}

}  // namespace rocescope::check
