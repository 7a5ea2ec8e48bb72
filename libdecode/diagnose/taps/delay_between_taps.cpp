// Late is not lost: resends whose originals arrived and were answered.
#include <fmt/core.h>

#include <algorithm>

#include "libdecode/base/text.h"
#include "libdecode/diagnose/taps/crossed_episode.h"

namespace rocescope::diagnose {
namespace {

// The longest that a request, or an answer, took along the route while the requester waited.
const taps::Delay* longest_delay(const CrossedEpisode& crossed) {
  const taps::Route& route = crossed.crossing.route;
  const taps::Delay* longest = nullptr;
  for (const bool requests : {true, false}) {
    const taps::Transit* transit = requests ? crossed.crossing.requests : crossed.crossing.responses;
    if (transit == nullptr) continue;
    for (const taps::Delay& delay : transit->delays) {
      const auto [from, to] = delay.sightings;
      const bool outward = std::ranges::find(route, from.tap) < std::ranges::find(route, to.tap);
      const bool meanwhile = delay.time <= crossed.last_resend && delay.time + delay.length >= crossed.began;
      if (delay.is_request == requests && outward == requests && meanwhile &&
          (longest == nullptr || delay.length > longest->length))
        longest = &delay;
    }
  }
  return longest;
}

// Where the time went; empty if the taps do not show that anything was late.
std::string stretch_text(const CrossedEpisode& crossed, Judgement& judgement) {
  const Run& run = crossed.run;
  const taps::Hop whole{crossed.crossing.tap, crossed.far_tap()};
  // A stretch is to blame if it took most of the time that the requester waited.
  const Nanoseconds wait = crossed.episode.first_resend.time - crossed.episode.began;
  const Nanoseconds most = wait / 2;
  const taps::Delay* delay = longest_delay(crossed);
  // Late timestamps look like a delay, so there the count of answers must show it too.
  const bool times_hold = run.taps[whole.from].stamps_hold() && run.taps[whole.to].stamps_hold();
  const bool answer_crossed_resend = times_hold && crossed.far != nullptr && crossed.far->ignored_answers > 0;
  const bool answered_twice = judgement.cause == Cause::kResentTooEarly || answer_crossed_resend;
  const Nanoseconds usual = run.round_trip(whole);
  if (usual > most && answered_twice && (delay == nullptr || delay->length < 2 * usual))
    return fmt::format("A round trip {} takes {} at best.", run.text(whole), duration_text(usual));
  if (delay != nullptr && delay->length > most && (times_hold || answered_twice)) {
    const auto [from, to] = delay->sightings;
    return fmt::format("{} was held up for {} {} ({}).", delay->is_request ? "A request" : "An answer",
                       duration_text(delay->length), run.text(taps::Hop{from.tap, to.tap}), cite(run, to, judgement));
  }
  // One answer may cover both copies. It shows delay if even the resend had to wait a whole timeout for it.
  const flow::Episode& episode = crossed.episode;
  const bool all_arrived = crossed.far != nullptr && crossed.far->attempts_with == episode.attempts_with;
  if (!answered_twice && !(times_hold && all_arrived && episode.first_answer.time - episode.last_resend.time > wait))
    return {};
  return fmt::format("The answer took {}, most of it beyond {}: in the responder, or on the way to it.",
                     duration_text(std::max(wait, episode.first_answer.time - episode.began)), run.taps[whole.to].name);
}

}  // namespace

bool blame_delay(const CrossedEpisode& crossed, Judgement& judgement) {
  const flow::Episode& episode = crossed.episode;
  // An answer that passed this tap before the resend did may have been lost behind it.
  if (!episode.first_answer || episode.resends == 0 || episode.first_nak || episode.responder.response_lost ||
      episode.ignored_answers > 0 || episode.attempts_without > 0 || crossed.crossing.far == nullptr ||
      crossed.crossing.tap == crossed.far_tap() || !crossed.far_tap_stayed())
    return false;
  const std::string stretch = stretch_text(crossed, judgement);
  if (stretch.empty()) return false;
  judgement.candidates.clear();
  judgement.name_cause(
      Cause::kResentTooEarly, Confidence::kLikely,
      fmt::format("Nothing was lost: every copy reached {}, and the answer came back after the timer had run out. {}",
                  crossed.run.taps[crossed.far_tap()].name, stretch));
  return true;
}

}  // namespace rocescope::diagnose
