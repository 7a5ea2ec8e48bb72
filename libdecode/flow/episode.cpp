#include "libdecode/flow/episode.h"

#include <algorithm>

#include "libdecode/base/capped.h"

namespace rocescope::flow {

std::string_view name_of(Trouble trouble) {
  constexpr std::array<std::string_view, kTroubleCount> kNames{
      "timeout", "rnr_wait", "go_back_n", "implied_nak", "refusal", "psn_disagreement", "selective_repeat"};
  return kNames.at(static_cast<std::size_t>(trouble));
}

FrameNumber Episode::first_frame() const {
  FrameNumber first = 0;
  for (const FrameNumber frame : {first_nak.frame, first_resend.frame, stray_frame}) {
    if (frame != 0 && (first == 0 || frame < first)) first = frame;
  }
  return first;
}

Trouble Episode::trouble() const {
  if (fatal_syndrome != 0) return Trouble::kRefusal;
  if (packet.psn_reused || stray_frame != 0) return Trouble::kPsnDisagreement;
  if (rnr_naks > 0 && timeouts <= rnr_resends) return Trouble::kRnrWait;
  if (timeouts > 0) return Trouble::kTimeout;
  if (responder.response_lost) return Trouble::kImpliedNak;
  return resent.selective ? Trouble::kSelectiveRepeat : Trouble::kGoBackN;
}

void Episode::add_timeout(Nanoseconds wait) {
  // A timer's jitter stays within a quarter, and an adaptive one doubles.
  const bool is_steady = std::abs(wait - waits.latest) <= waits.latest / 4;
  waits.steady = is_steady ? waits.steady + 1 : 1;
  waits.shrank = waits.shrank || (!is_steady && wait < waits.latest);
  waits.longest = std::max(waits.longest, wait);
  waits.shortest = timeouts++ == 0 ? wait : std::min(waits.shortest, wait);
  waits.latest = wait;
}

bool Episode::every_copy_was_answered() const {
  if (timeouts == 0 || first_nak || responder.response_lost || ignored_answers > 0 || !packet.original_seen ||
      final_answers < 2)
    return false;
  // Answers are counted against resent packets, so the capture must have them all.
  if (resent.skipped_some || rewound_to != stuck || resent_to < horizon) return false;
  // Some responders answer every duplicate, whether it asks or not.
  return answers > resent.packets ||
         (resent.asking > 0 && answers != resent.packets && answers == resent.asking + resent.asking / resends);
}

void EpisodeLog::Totals::add(const Episode& episode) {
  const auto kind = static_cast<std::size_t>(episode.trouble());
  ++episodes;
  ++count[kind];
  time_lost[kind] = capped(time_lost[kind] + episode.cost());
}

void EpisodeLog::Totals::add(const Totals& other) {
  episodes += other.episodes;
  for (std::size_t kind = 0; kind < kTroubleCount; ++kind) {
    count[kind] += other.count[kind];
    time_lost[kind] += other.time_lost[kind];
  }
}

EpisodeLog::Totals EpisodeLog::totals() const {
  Totals totals = dropped_.empty() ? Totals{} : dropped_.front();
  for (const Episode& episode : kept_) totals.add(episode);
  return totals;
}

Episode& EpisodeLog::open() {
  kept_.emplace_back();
  trim();
  return kept_.back();
}

void EpisodeLog::merge(const EpisodeLog& other, Position shift) {
  for (Episode episode : other.kept_) {
    episode.stuck += shift;
    episode.horizon += shift;
    kept_.push_back(episode);
  }
  std::ranges::stable_sort(kept_, {}, &Episode::first_frame);
  trim();
  if (other.dropped_.empty()) return;
  dropped_.resize(1);
  dropped_.front().add(other.dropped_.front());
}

void EpisodeLog::trim() {
  while (kept_.size() > kMostKept) {
    const auto cheapest = std::ranges::min_element(kept_.begin(), kept_.end() - 1, {}, &Episode::cost);
    dropped_.resize(1);
    dropped_.front().add(*cheapest);
    kept_.erase(cheapest);
  }
}

}  // namespace rocescope::flow
