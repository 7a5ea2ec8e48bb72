#include "libdecode/diagnose/taps/crossed_episode.h"

#include "libdecode/wire/aeth.h"

namespace rocescope::diagnose {
namespace {

// An episode begins when its loss is noticed; the loss itself is up to a queue's delay earlier.
constexpr Nanoseconds kLeadTime = 100 * kMillisecond;
// Without IPv4 identifications, a lost answer may be taken for its repetition, which comes just after the episode.
constexpr Nanoseconds kTrailTime = kMillisecond;

// A PSN that this tap never saw, that no NAK asked for and that the resends leave out, is a gap of the capture's own.
flow::Position stuck_position(const Case& c, const flow::Episode& episode) {
  const bool own_gap = c.crossing->run.taps[c.crossing->tap].witness.drops_packets && episode.attempts_with == 0 &&
                       !episode.first_nak && episode.resends > 0;
  return own_gap ? std::max(episode.stuck, episode.rewound_to) : episode.stuck;
}

}  // namespace

CrossedEpisode::CrossedEpisode(const Case& of, const flow::Episode& seen)
    : c(of),
      crossing(*of.crossing),
      run(crossing.run),
      episode(seen),
      over(seen.is_over()),
      stuck(flow::psn_at(stuck_position(of, seen))),
      began(run.matcher.common_time(crossing.tap, seen.began)),
      last_resend(seen.last_resend ? run.matcher.common_time(crossing.tap, seen.last_resend.time) : began),
      ended(over ? run.matcher.common_time(crossing.tap, seen.ended) : INT64_MAX) {
  if (crossing.far == nullptr) return;
  for (const flow::Episode& each : crossing.far->lane.episodes().kept()) {
    const wire::Psn psn = flow::psn_at(each.stuck);
    if (psn == stuck || (!over && is_outstanding(psn))) far = &each;
    if (psn == stuck) break;
  }
}

bool CrossedEpisode::during(Nanoseconds time) const { return time >= began - kLeadTime && time - kTrailTime <= ended; }

bool CrossedEpisode::is_outstanding(const taps::Absence& absence) const {
  return stuck.distance_to(absence.first + (absence.count - 1)) >= 0 &&
         absence.first.distance_to(flow::psn_at(episode.horizon)) > 0;
}

bool CrossedEpisode::far_tap_stayed() const {
  // Its last frame may be that very resend, a little early by the common clock.
  return run.covers(far_tap(), last_resend - episode.waits.shortest / 2);
}

bool CrossedEpisode::others_arrived(const Losses& lost) const {
  return crossing.requests->last_everywhere > lost.first->time + episode.waits.shortest / 2;
}

Losses CrossedEpisode::losses(bool requests, const Wanted& wanted) const {
  Losses found;
  const taps::Transit* transit = requests ? crossing.requests : crossing.responses;
  if (transit == nullptr) return found;
  const taps::Route route = requests ? crossing.route : taps::Route(crossing.route.rbegin(), crossing.route.rend());
  for (const taps::Absence& absence : transit->absences) {
    // An answer to what is still stuck belongs to the episode, however late this tap noticed that.
    const bool in_time = during(absence.time) || (!requests && !over);
    if (absence.is_request() != requests || !in_time || !wanted(absence)) continue;
    const auto hop = run.hop_that_lost(route, absence.seen_at, absence.time, /*had_consequence=*/true);
    if (!hop) continue;
    if (found.times++ == 0) found.first = &absence;
    if (run.awaited(hop->to, absence.time)) ++found.awaited;
    found.last = &absence;
    found.hop = *hop;
  }
  return found;
}

Losses CrossedEpisode::absent_attempts(const Losses& answers) const {
  const auto drew = [&](const taps::Absence& attempt, const taps::Absence* answer) {
    return answer != nullptr && answer->time >= attempt.time &&
           answer->time - attempt.time < episode.waits.shortest / 2;
  };
  return lost_requests([&](const taps::Absence& absence) {
    return absence.holds(stuck) && !drew(absence, answers.first) && !drew(absence, answers.last);
  });
}

Losses CrossedEpisode::lost_answers() const {
  const bool tap_misses = run.taps[crossing.tap].witness.drops_packets;
  const Losses lost = lost_responses([&](const taps::Absence& absence) {
    if (!wire::is_ack(absence.syndrome) ||
        !(episode.packet.awaits_response ? absence.holds(stuck) : is_outstanding(absence)))
      return false;
    // If this tap may have missed it, only a later resend of what it answers shows that the requester lacked it.
    const bool resent = flow::psn_at(episode.rewound_to).distance_to(absence.first + (absence.count - 1)) >= 0;
    return !tap_misses || (resent && absence.time < last_resend - episode.waits.shortest / 2);
  });
  if (!lost) return lost;
  const bool resent_after = lost.first->time < last_resend || (far != nullptr && far->ignored_answers > 0);
  // A sequence NAK prompts a resend too, and says that the responder lacked the request.
  const bool explained = episode.sequence_naks > 0 && episode.timeouts == 0 && !is_shown(lost);
  return resent_after && !explained ? lost : Losses{};
}

bool CrossedEpisode::is_shown(const Losses& lost) const {
  if (!lost) return false;
  // The attempt that ended the episode got through, so it was no chance to be missed.
  const std::uint32_t arrived = far != nullptr && !over ? far->attempts_with : 0;
  return run.shows_absence(lost.hop.to, lost.awaited, lost.awaited + arrived);
}

}  // namespace rocescope::diagnose
