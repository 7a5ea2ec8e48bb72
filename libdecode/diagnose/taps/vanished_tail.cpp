// Requests that went missing between two taps and were never sent again, so that they make no episode.
#include <fmt/core.h>

#include "libdecode/diagnose/connection/rules.h"
#include "libdecode/diagnose/taps/crossing.h"

namespace rocescope::diagnose {
namespace {

using taps::Absence;
using enum Scenario;
using enum Confidence;

// A tap that runs this much longer than a packet's time did not lose it by stopping.
constexpr Nanoseconds kWellAfter = 100 * kMillisecond;

}  // namespace

std::optional<std::pair<Judgement, Outcome>> judge_vanished_tail(const Case& c) {
  const Crossing& crossing = *c.crossing;
  // A tap that misses packets may have missed the answers, or the resends.
  if (c.lane.unanswered().empty() || crossing.requests == nullptr ||
      crossing.run.taps[crossing.tap].witness.drops_packets)
    return std::nullopt;
  const bool no_retries = c.requester_settings.retry_cnt == 0U;
  for (const Absence& absence : crossing.requests->absences) {
    const auto hop =
        crossing.run.hop_that_lost(crossing.route, absence.seen_at, absence.time, /*had_consequence=*/false);
    if (!hop || !absence.is_request() || c.lane.position_of(absence.first) < c.lane.acked() ||
        absence.sighting.tap != crossing.tap)
      continue;
    // What the far tap saw answered has arrived.
    if (crossing.far != nullptr && crossing.far->lane.position_of(absence.first) < crossing.far->lane.acked()) continue;
    // If no tap could pair this direction, its answers are among those of the other host's unpaired ones.
    if (crossing.responses == nullptr &&
        crossing.run.lacks_answer_since(c.responder.host, c.requester.host, absence.time))
      continue;
    // Two captures that end together lose their last packets the same way.
    const bool was_listening = crossing.run.covers(hop->to, absence.time + kWellAfter) &&
                               crossing.run.covers(crossing.tap, absence.time + kWellAfter);
    if (!was_listening && !no_retries) continue;
    Judgement judgement{.observation = fmt::format(
                            "The requests from PSN {} on were lost {}, and were neither answered nor sent again.",
                            absence.first.value(), crossing.run.text(*hop)),
                        .frames = {absence.sighting.frame}};
    judgement.conclude({kRequestLoss}, kLikely, no_retries ? "With retry_cnt 0, the first timeout is fatal." : "");
    judgement.next_step = fmt::format("Look for drops {}. Give the QP a retry_cnt of 7, so that one loss is not fatal.",
                                      crossing.run.text(*hop));
    if (!crossing.run.awaited(hop->to, absence.time)) {
      judgement.observation =
          fmt::format("The requests from PSN {} on were neither answered nor sent again.", absence.first.value());
      judgement.conclude({kRequestLoss, kResponseLoss}, kAmbiguous,
                         fmt::format("{} {} lacks them, but holds nothing from that time: either they were lost {}, or "
                                     "that capture was not running.",
                                     judgement.reasoning, crossing.run.taps[hop->to].name, crossing.run.text(*hop)));
    }
    if (no_retries) return std::pair(judgement, Outcome{State::kFailed, wire::WcStatus::kRetryExcErr});
    return std::pair(judgement,
                     open_ended("The capture ends before the timeout, or retry_cnt is 0 and the QP failed."));
  }
  return std::nullopt;
}

}  // namespace rocescope::diagnose
