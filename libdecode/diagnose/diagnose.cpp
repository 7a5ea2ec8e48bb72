#include "libdecode/diagnose/diagnose.h"

#include <algorithm>

#include "libdecode/diagnose/rules.h"
#include "libdecode/diagnose/statistics.h"

namespace rocescope::diagnose {
namespace {

struct LaneVerdict {
  State state;
  Nanoseconds cost;
  Verdict verdict;
  std::optional<std::uint32_t> retries;
};

std::string advice_for(const Judgement& judgement) {
  if (!judgement.next_step.empty() || judgement.candidates.empty()) return judgement.next_step;
  const ScenarioInfo& best = info_of(judgement.candidates.front());
  return sentences(
      {best.fix, judgement.candidates.size() > 1 ? "To be sure: " + std::string(best.deciding_evidence) : ""});
}

Verdict verdict_of(const Case& c, const Judgement& judgement, const Outcome& outcome) {
  return {.wc_status = outcome.status,
          .status_basis = outcome.basis,
          .candidates = judgement.candidates,
          .confidence = judgement.confidence,
          .cause = judgement.cause,
          .frames = tidy(judgement.frames),
          .summary = sentences({judgement.observation, judgement.reasoning, outcome.remark}),
          .next_step = advice_for(judgement),
          .requester = c.requester_end};
}

Request request_of(const flow::Episode& episode) {
  Request request{.psn = flow::psn_at(episode.stuck)};
  if (!episode.message) return request;
  const flow::Message& message = *episode.message;
  request.operation = message.info().operation;
  if (message.has_key) request = {request.operation, request.psn, message.rkey, message.address, message.length};
  return request;
}

// A lane is judged by its last episode if that did not end well, and otherwise by its costliest.
std::optional<LaneVerdict> judge_lane(const Case& c) {
  const flow::Episode* episode = c.lane.episodes().latest();
  if (episode == nullptr) {
    const auto duplicates = judge_duplicates(c);
    if (!duplicates) return std::nullopt;
    return LaneVerdict{State::kRecovered, 0, verdict_of(c, *duplicates, {.status = wire::WcStatus::kSuccess})};
  }
  Outcome outcome = outcome_of(c, *episode);
  if (outcome.state == State::kRecovered) {
    episode = &*std::ranges::max_element(c.lane.episodes().kept(), {}, &flow::Episode::cost);
    if (episode != c.lane.episodes().latest()) outcome = outcome_of(c, *episode);
    outcome.state = State::kRecovered;
  }
  const Judgement judgement = episode->fatal_syndrome != 0 ? judge_refusal(c, *episode) : judge_stall(c, *episode);
  LaneVerdict result{outcome.state, episode->cost(), verdict_of(c, judgement, outcome)};
  result.verdict.request = request_of(*episode);
  result.verdict.time = episode->began;
  if (outcome.status == wire::WcStatus::kRetryExcErr) result.retries = episode->resends - episode->rnr_resends;
  return result;
}

ConnectionReport judge_connection(const Setting& setting, const flow::Connection& connection) {
  ConnectionReport report = describe(connection);
  std::optional<LaneVerdict> worst;
  for (const std::size_t end : {0U, 1U}) {
    if (connection.lanes[end] == nullptr || !connection.any_half().is_reliable()) continue;
    std::optional<LaneVerdict> judged = judge_lane(Case(setting, connection, end));
    // When one direction's refusal kills the QPs, the other's timeouts are its consequence.
    const auto rank = [](const LaneVerdict& each) {
      return std::tuple(each.state, each.verdict.status_basis == StatusBasis::kObserved, each.cost);
    };
    if (judged && (!worst || rank(*judged) > rank(*worst))) worst = std::move(judged);
  }
  if (worst) {
    report.state = worst->state;
    report.implied.retry_cnt = worst->retries;
    const Verdict& verdict = report.verdict.emplace(std::move(worst->verdict));
    const Severity severity = report.state == State::kFailed ? Severity::kError : Severity::kWarning;
    if (!verdict.cause.empty())
      report.findings.push_back({verdict.cause, severity, verdict.frames, verdict.summary, verdict.next_step});
  }
  std::ranges::move(connection_notes(setting, connection, report), std::back_inserter(report.findings));
  return report;
}

}  // namespace

CaptureReport diagnose(const flow::Tracker& tracker, const site::Context* context, std::uint64_t dropped) {
  const flow::Connections connections = tracker.connections();
  const Neighbours neighbours(connections.all);
  const Setting setting{tracker, neighbours, context};
  CaptureReport report = describe(tracker.census());
  report.connections.reserve(connections.all.size());
  for (const flow::Connection& connection : connections.all)
    report.connections.push_back(judge_connection(setting, connection));
  report.findings = capture_notes(setting, report, dropped);
  std::ranges::stable_sort(report.findings, std::greater(), &Finding::severity);
  return report;
}

}  // namespace rocescope::diagnose
