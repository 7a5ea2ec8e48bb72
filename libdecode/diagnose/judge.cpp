#include "libdecode/diagnose/judge.h"

#include <algorithm>

#include "libdecode/diagnose/rules.h"
#include "libdecode/diagnose/statistics.h"

namespace rocescope::diagnose {
namespace {

std::string advice_for(const Case& c, const Judgement& judgement) {
  if (judgement.candidates.empty()) return judgement.next_step;
  const ScenarioInfo& best = info_of(judgement.candidates.front());
  const bool asks_for_taps = judgement.candidates.front() <= Scenario::kRnrOrNakLoss;
  const bool more_to_learn = judgement.candidates.size() > 1 && !(asks_for_taps && c.crossing != nullptr) &&
                             (judgement.next_step.empty() || asks_for_taps);
  return sentences(
      {judgement.next_step.empty() ? best.fix : judgement.next_step, more_to_learn ? best.deciding_evidence : ""});
}

LaneVerdict verdict_of(const Case& c, const Judgement& judgement, const Outcome& outcome) {
  return {.state = outcome.state,
          .verdict = {.wc_status = outcome.status,
                      .status_basis = outcome.basis,
                      .candidates = judgement.candidates,
                      .confidence = judgement.confidence,
                      .cause = judgement.cause,
                      .frames = tidy(judgement.frames),
                      .summary = sentences({judgement.observation, judgement.reasoning, outcome.remark}),
                      .next_step = advice_for(c, judgement),
                      .requester = c.requester_end,
                      .time = c.lane.last_request_time()}};
}

Request request_of(const flow::Episode& episode) {
  Request request{.psn = flow::psn_at(episode.stuck)};
  if (!episode.message) return request;
  const flow::Message& message = *episode.message;
  request.operation = message.info().operation;
  if (message.has_key) request = {request.operation, request.psn, message.rkey, message.address, message.length};
  return request;
}

std::optional<LaneVerdict> judge_without_episodes(const Case& c) {
  if (const auto tail = c.crossing != nullptr ? judge_vanished_tail(c) : std::nullopt)
    return verdict_of(c, tail->first, tail->second);
  const auto duplicates = judge_duplicates(c);
  return duplicates ? std::optional(verdict_of(c, *duplicates, {.status = wire::WcStatus::kSuccess})) : std::nullopt;
}

}  // namespace

// A lane is judged by its last episode if that did not end well, and otherwise by its costliest.
std::optional<LaneVerdict> judge_lane(const Case& c) {
  if (!c.connection.any_half().is_reliable()) return std::nullopt;
  const flow::Episode* episode = c.lane.episodes().latest();
  if (episode == nullptr) return judge_without_episodes(c);
  Outcome outcome = outcome_of(c, *episode);
  if (outcome.state == State::kRecovered) {
    // The later NAKs of a reordering are its aftermath.
    episode = &*std::ranges::max_element(c.lane.episodes().kept(), {}, [](const flow::Episode& each) {
      return std::pair(each.timeouts == 0 && each.rnr_naks == 0 && each.overtaken_frame == 0 ? 0 : 1, each.cost());
    });
    if (episode != c.lane.episodes().latest()) outcome = recovery_of(*episode);
  }
  Judgement judgement = episode->fatal_syndrome != 0 ? judge_refusal(c, *episode) : judge_stall(c, *episode);
  if (c.crossing != nullptr) compare_taps(c, *episode, judgement);
  find_root_cause(c, *episode, judgement);

  LaneVerdict result = verdict_of(c, judgement, outcome);
  result.cost = episode->cost();
  result.verdict.request = request_of(*episode);
  result.verdict.time = episode->began;
  if (outcome.status == wire::WcStatus::kRetryExcErr) result.retries = episode->resends - episode->rnr_resends;
  return result;
}

ConnectionReport report_connection(const Setting& setting, const flow::Connection& connection,
                                   std::optional<LaneVerdict> worst) {
  ConnectionReport report = describe(connection);
  report.time_lost.pauses = time_paused(setting, report);
  if (worst) {
    report.state = worst->state;
    report.implied.retry_cnt = worst->retries;
    const Verdict& verdict = report.verdict.emplace(std::move(worst->verdict));
    const Severity severity = report.state == State::kFailed ? Severity::kError : Severity::kWarning;
    if (!verdict.cause.empty())
      report.findings.push_back({verdict.cause, severity, verdict.frames, verdict.summary, verdict.next_step});
  }
  for (const std::size_t end : {0U, 1U}) {
    if (connection.lanes[end] != nullptr) add_lane_notes(Case(setting, connection, end), report.findings);
  }
  return report;
}

}  // namespace rocescope::diagnose
