// Requests that use a PSN again, or arrive after later ones. Past take_old_request, a lane has its Troubles.
#include <algorithm>

#include "libdecode/flow/lane.h"
#include "libdecode/wire/aeth.h"
#include "libdecode/wire/capped.h"

namespace rocescope::flow {
namespace {

// Anything that a packet prompts comes within this many round trips; only a timer takes longer.
// The bounds stand in where latency is unknown, and keep the usual 67 ms timeout on the late side.
constexpr int kPromptRoundTrips = 256;
constexpr Nanoseconds kLeastPatience = wire::kMillisecond;
constexpr Nanoseconds kMostPatience = 60 * wire::kMillisecond;
constexpr int kDeepestOvertaking = 64;

}  // namespace

Nanoseconds Lane::patience() const {
  return std::clamp(std::min(last_latency_, kMostPatience) * kPromptRoundTrips, kLeastPatience, kMostPatience);
}

void Lane::take_old_request(Step& step, Position position) {
  const wire::Segment& segment = step.segment;
  const Troubles& state = troubled();
  if (arrives_late(segment, position)) {
    take_late_arrival(step, position);
    return;
  }
  const Episode* episode = latest_episode();
  const bool answers_nak = state.owed != Owed::kNothing && episode->resends == 0 && position == episode->stuck;
  const bool prompt = segment.time - last_request_time_ < patience();
  const bool continues =
      state.resending && !answers_nak && (position == state.cursor || (position > state.cursor && prompt));
  if (!continues) rewind(step, position);
  take_resent(step, position);
}

// Whether this is the first copy of its PSN, overtaken by later ones in the network or in the capture.
bool Lane::arrives_late(const wire::Segment& segment, Position position) const {
  // A READ sent before the MTU was known may have been given the PSN of a packet that was only late.
  const auto beyond = [&](Position first, std::uint32_t length) {
    return position >= first + wire::packets_for(length, mtu() != 0 ? mtu() : wire::kLargestMtu);
  };
  const Message* holder = messages_.find(position);
  const bool in_open_read = holder != nullptr && holder->info().operation == wire::Operation::kRead &&
                            holder->has_key && beyond(holder->first, holder->length);
  const LastRead& guess = reads().guessed;
  const bool in_last_guess = position < guess.end && beyond(guess.first, guess.length);
  const bool in_guess = (in_open_read || in_last_guess) && troubles_->last_prompt_frame == 0;
  if (position >= first_ && !in_guess && troubles_->request_gaps.find(position) == nullptr) return false;
  if (segment.time - last_request_time_ >= patience()) return false;
  if (troubles_->owed == Owed::kNothing && !troubles_->resending) return true;
  // After a NAK, only an older IPv4 identification tells the original from a resend.
  const int age = static_cast<std::int16_t>(last_ip_id_ - segment.ip_id);
  const bool id_follows_psn = segment.ip_id == static_cast<std::uint16_t>(segment.psn.value());
  return age > 0 && age <= kDeepestOvertaking && !id_follows_psn;
}

void Lane::take_late_arrival(Step& step, Position position) {
  const wire::Segment& segment = step.segment;
  if (const Gap* gap = troubles_->request_gaps.find(position); gap != nullptr && step.observer != nullptr) {
    step.observer->revise(gap->frame, 0, kMissedByCapture);
  }
  troubles_->request_gaps.fill(position, span_of(segment));
  ++troubles_->incidents.out_of_order;
  traffic_.payload_bytes += segment.payload_length;
  step.annotation.marks |= kOutOfOrder;
  if (troubles_->late_frame == 0 || position != troubles_->late_to) {
    troubles_->late_from = position;
    troubles_->late_frame = segment.frame;
  }
  troubles_->late_to = position + span_of(segment);
  Episode* episode = latest_episode();
  if (episode != nullptr && episode->stuck == position) episode->overtaken_frame = segment.frame;
}

bool Lane::reuses_read_psn(const wire::Segment& segment, Position position) const {
  const LastRead& read = reads().last;
  if (position <= read.first || position >= read.end || slack_ != 0 || mtu() == 0) return false;
  if (segment.info().operation != wire::Operation::kRead) return true;
  const auto delivered = static_cast<std::uint64_t>(position - read.first) * mtu();
  return segment.address != read.address + delivered;  // Anything but the rest of the same READ.
}

Episode& Lane::open_episode(Position stuck, Nanoseconds began) {
  if (Episode* previous = latest_episode()) {
    previous->moved_on = true;
    began = std::max(began, previous->ended);
  }
  Episode& episode = troubled().episodes.open();
  episode.stuck = stuck;
  episode.began = episode.ended = began;
  episode.horizon = sent_bound();
  episode.after_progress = was_answered();
  calm_ = false;

  const Gap* gap = troubles_->request_gaps.find(stuck);
  const bool overtaken = troubles_->late_frame != 0 && stuck >= troubles_->late_from && stuck < troubles_->late_to;
  if (gap != nullptr) episode.hole_frame = gap->frame;
  if (overtaken) episode.overtaken_frame = troubles_->late_frame;
  if (gap != nullptr || overtaken) {
    episode.attempts_without = 1;
  } else if (has_requests() && stuck >= first_ && stuck < next_) {
    episode.attempts_with = 1;
    episode.original_seen = true;
  }
  if (const Message* message = messages_.find(stuck);
      message != nullptr && (gap == nullptr || stuck <= message->last)) {
    episode.message = *message;
    episode.awaits_response = message->info().needs_response();
  }
  const auto damaged = std::ranges::find(troubles_->damaged, stuck, &Damaged::position);
  if (damaged != troubles_->damaged.end()) episode.damaged_frame = damaged->frame;
  return episode;
}

// The episode that a resend from `position` belongs to: the latest one, or a new one.
Episode& Lane::episode_for_rewind(const Step& step, Position position) {
  const wire::Segment& segment = step.segment;
  Episode* latest = latest_episode();
  if (latest != nullptr && latest->answered && segment.time - latest->last_nak.time >= patience())
    troubles_->owed = Owed::kNothing;
  if (latest != nullptr && (troubles_->owed != Owed::kNothing || latest->fatal_syndrome != 0)) return *latest;
  if (latest != nullptr && !latest->answered && !latest->moved_on) {
    const bool never_arrives =
        latest->first_nak || latest->stray_frame != 0 || troubles_->request_gaps.find(latest->stuck) != nullptr;
    if (position <= latest->stuck || never_arrives) return *latest;
  }

  // What the requester is missing: a response that did not pass the tap, one that did, or any answer at all.
  const bool awaits_response = segment.info().needs_response();
  const Position end = position + span_of(segment);
  const Gap* response_gap = awaits_response ? troubles_->response_gaps.first_within(position, end) : nullptr;
  const Message* pending = messages_.find(position);
  const bool cut_off = awaits_response && pending != nullptr && acked_ > pending->first && acked_ <= pending->last;
  const bool follows_late_run =
      troubles_->late_frame != 0 && position == troubles_->late_to && segment.time - last_request_time_ < patience();
  const Gap* request_gap =
      position > acked_ && was_answered() ? troubles_->request_gaps.first_within(acked_, position) : nullptr;
  Position stuck = position;
  if (response_gap != nullptr) {
    stuck = std::max(position, response_gap->from);
  } else if (cut_off) {
    stuck = std::max(position, acked_);
  } else if (follows_late_run) {
    stuck = troubles_->late_from;
  } else if (request_gap != nullptr && !awaits_response) {
    stuck = std::max(acked_, request_gap->from);
  }

  const bool again = latest != nullptr && latest->stuck == stuck;
  const Nanoseconds quiet_since = pending != nullptr && pending->complete ? pending->time : last_request_time_;
  Episode& episode =
      again ? *latest : open_episode(stuck, std::max(quiet_since, was_answered() ? facts_.last_progress.time : 0));
  episode.awaits_response = awaits_response && stuck >= position;
  if (follows_late_run && stuck == troubles_->late_from) {
    // Those packets were the start of this resend; its NAK did not pass the tap.
    episode.overtaken_frame = 0;
    const auto run = std::min(troubles_->incidents.out_of_order,
                              static_cast<std::uint64_t>(troubles_->late_to - troubles_->late_from));
    troubles_->incidents.out_of_order -= run;
    troubles_->incidents.retransmitted_packets += run;
    if (step.observer != nullptr) step.observer->revise(troubles_->late_frame, kRetransmission, kOutOfOrder);
  }
  troubles_->late_frame = 0;
  if (response_gap != nullptr || cut_off) {
    episode.response_lost = true;
    if (response_gap != nullptr) episode.hole_frame = response_gap->frame;
  } else if (reuses_read_psn(segment, position)) {
    episode.psn_reused = true;
  } else if (position < acked_ && position >= first_answered_ && was_answered()) {
    ++episode.ignored_answers;
    if (episode.ignored_frame == 0) episode.ignored_frame = again ? episode.answer_frame : facts_.last_progress.frame;
  }
  return episode;
}

void Lane::rewind(Step& step, Position position) {
  const wire::Segment& segment = step.segment;
  Episode& episode = episode_for_rewind(step, position);
  judge_prompt(step, episode);
  if (troubles_->last_stray_frame != 0 && episode.stray_frame == 0) {
    episode.stray_frame = troubles_->last_stray_frame;
    episode.stray_psn = troubles_->last_stray_psn;
  }
  ++episode.resends;
  ++episode.unanswered_resends;
  episode.last_resend = {segment.frame, segment.time};
  if (!episode.first_resend) episode.first_resend = episode.last_resend;
  episode.rewound_to = position;
  episode.horizon = sent_bound();
  // An ACK can overtake the resend that a NAK prompted, and then still stands.
  episode.answered = episode.answered && troubles_->owed != Owed::kNothing;
  episode.moved_on = episode.sent_more = false;

  const Position lacking = std::min(position, episode.stuck);
  for (Gaps* gaps : {&troubles_->request_gaps, &troubles_->response_gaps})
    gaps->mark_lost_from(gaps == &troubles_->request_gaps ? std::max(lacking, acked_) : lacking);
  if (step.observer != nullptr) {
    for (const Gap& gap : troubles_->response_gaps.all()) {
      if (gap.to > lacking) step.observer->revise(gap.frame, 0, kMissedByCapture);
    }
  }
  troubles_->owed = Owed::kNothing;
  troubles_->resending = true;
  troubles_->attempt_counted = false;
}

// Works out from its timing what prompted this resend.
void Lane::judge_prompt(Step& step, Episode& episode) {
  const Nanoseconds now = step.segment.time;
  const Nanoseconds since_attempt = now - (episode.last_resend ? episode.last_resend.time : episode.began);
  bool timed_out = since_attempt >= patience();
  if (troubles_->owed != Owed::kNothing) {
    const Nanoseconds since_nak = now - episode.last_nak.time;
    const Nanoseconds asked = troubles_->owed == Owed::kRnrNak ? wire::rnr_wait(episode.rnr_syndrome) : 0;
    timed_out = since_nak >= 2 * asked + (troubles_->owed == Owed::kRnrNak ? kMostPatience : patience());
    if (timed_out || since_nak < asked / 2) {
      ++episode.unheeded_naks;
    } else if (troubles_->owed == Owed::kRnrNak) {
      ++episode.rnr_resends;
    }
  } else if (!timed_out && episode.response_lost) {
    ++troubles_->incidents.implied_naks;
    step.annotation.marks |= kImpliedNak;
  }
  if (!timed_out) return;
  ++episode.timeouts;
  ++troubles_->incidents.timeouts;
  episode.longest_wait = std::max(episode.longest_wait, since_attempt);
  episode.shortest_wait = episode.shortest_wait == 0 ? since_attempt : std::min(episode.shortest_wait, since_attempt);
  step.annotation.marks |= kTimeout;
}

void Lane::take_resent(Step& step, Position position) {
  const wire::Segment& segment = step.segment;
  const wire::OpcodeInfo& info = segment.info();
  const Position span = span_of(segment);
  Episode& episode = *latest_episode();
  troubles_->cursor = position + span;
  troubles_->resending = troubles_->cursor < next_;
  troubles_->last_resent_frame = segment.frame;
  ++troubles_->incidents.retransmitted_packets;
  troubles_->incidents.retransmitted_bytes += segment.payload_length;
  ++episode.resent_packets;
  episode.resent_bytes += segment.payload_length;
  episode.ended = std::max(episode.ended, segment.time);
  step.annotation.marks |= kRetransmission;
  step.annotation.span = static_cast<std::uint32_t>(span);
  if (!troubles_->damaged.empty())
    std::erase_if(troubles_->damaged, [&](const Damaged& damaged) { return damaged.position == position; });

  if (!troubles_->request_gaps.empty() && troubles_->request_gaps.fill(position, span)) {
    traffic_.payload_bytes += segment.payload_length;
    if (info.starts_message() && position >= acked_ && messages_.size() < step.message_limit) {
      Message& message = start_message(step, position, messages_.insert(position));
      if (info.ends_message()) end_message(segment, position, message);
    }
  }
  if (const Message* message = step.observer != nullptr ? messages_.find(position) : nullptr)
    step.annotation.message = message->number;

  if (troubles_->attempt_counted || troubles_->cursor <= episode.stuck) return;
  troubles_->attempt_counted = true;
  if (position > episode.stuck) {
    ++episode.attempts_without;
    return;
  }
  ++episode.attempts_with;
  episode.stuck_length = segment.network_length;
  episode.awaits_response = info.needs_response();
  if (!episode.message || episode.psn_reused) {
    const std::uint16_t reads = reads_outstanding_;
    start_message(step, position, episode.message.emplace());
    reads_outstanding_ = reads;
  }
}

void Lane::note_new_request(const wire::Segment& segment, Episode& episode) const {
  if (episode.resends == 0) return;
  episode.sent_more = true;
  episode.selective = episode.selective ||
                      (troubles_->resending && episode.sequence_naks > 0 && episode.resent_packets <= episode.resends);
  // Had the resend gone unanswered, the timer would have fired again by now.
  const Nanoseconds deadline = std::max({4 * wire::capped(episode.longest_wait), patience(),
                                         2 * wire::rnr_wait(episode.rnr_syndrome) * (episode.rnr_naks > 0 ? 1 : 0)});
  const bool timer_known = episode.timeouts > 0 || traffic_.responses == 0;
  if (timer_known && episode.fatal_syndrome == 0 && segment.time - episode.last_resend.time > deadline)
    episode.moved_on = true;
}

void Lane::forget_restart() {
  Episode* episode = latest_episode();
  if (episode == nullptr || episode->resends == 0 || episode->rewound_to > first_) return;
  troubles_->incidents.retransmitted_packets -= episode->resent_packets;
  troubles_->incidents.retransmitted_bytes -= episode->resent_bytes;
  troubles_->incidents.timeouts -= episode->timeouts;
  if (episode->fatal_syndrome == 0) {
    troubles_->episodes.drop_latest();
    return;
  }
  episode->resends = episode->timeouts = episode->unanswered_resends = 0;
  episode->resent_packets = episode->resent_bytes = 0;
  episode->first_resend = episode->last_resend = {};
  episode->ended = episode->last_nak.time;
}

}  // namespace rocescope::flow
