#pragma once

#include <functional>

#include "libdecode/diagnose/taps/crossing.h"

namespace rocescope::diagnose {

// The packets of one kind that a tap lacks in an episode.
struct Losses {
  std::uint32_t times = 0;
  std::uint32_t awaited = 0;  // Of those times, the ones at which that tap was demonstrably capturing.
  const taps::Absence* first = nullptr;
  const taps::Absence* last = nullptr;
  taps::Hop hop;

  explicit operator bool() const { return times > 0; }
};

// One episode, and what the other taps saw of it. Times are on the common clock.
struct CrossedEpisode {
  CrossedEpisode(const Case& of, const flow::Episode& seen);

  using Wanted = std::function<bool(const taps::Absence&)>;
  Losses lost_requests(const Wanted& wanted) const { return losses(true, wanted); }
  Losses lost_responses(const Wanted& wanted) const { return losses(false, wanted); }
  // The attempts of the stuck request that a tap lacks, and that drew none of these answers.
  Losses absent_attempts(const Losses& answers) const;
  // The answers to it that a tap lacks, and that the requester evidently did not get.
  Losses lost_answers() const;
  // Whether the tap that lacks them was running, and misses too little to explain it.
  bool is_shown(const Losses& lost) const;

  bool during(Nanoseconds time) const;
  // Whether any of them lies at or after the stuck PSN, among those that were outstanding.
  bool is_outstanding(const taps::Absence& absence) const;
  bool is_outstanding(wire::Psn psn) const { return is_outstanding(taps::Absence{.first = psn}); }
  std::size_t far_tap() const { return crossing.route.back(); }
  // Whether that tap was capturing when the last resend was due there.
  bool far_tap_stayed() const;
  // Whether other packets of the resends passed every tap, after this one had first gone missing.
  bool others_arrived(const Losses& lost) const;

  const Case& c;
  const Crossing& crossing;
  const Run& run;
  const flow::Episode& episode;
  bool over;
  wire::Psn stuck;
  Nanoseconds began;
  Nanoseconds last_resend;
  Nanoseconds ended;
  const flow::Episode* far = nullptr;  // The same trouble at the tap nearest to the responder.

 private:
  Losses losses(bool requests, const Wanted& wanted) const;
};

// Names a resend that came too early, if the taps show that its original and the answer were only late.
bool blame_delay(const CrossedEpisode& crossed, Judgement& judgement);

}  // namespace rocescope::diagnose
