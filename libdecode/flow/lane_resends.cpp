// Requests that use a PSN again, or arrive after later ones.
#include <algorithm>

#include "libdecode/flow/lane.h"
#include "libdecode/wire/aeth.h"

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
  if (arrives_late(segment, position)) {
    take_late_arrival(step, position);
    return;
  }
  const Episode* episode = episodes_.latest();
  const bool answers_nak = owed_ != Owed::kNothing && episode->resends == 0 && position == episode->stuck;
  const bool prompt = segment.time - last_request_time_ < patience();
  const bool continues = resending_ && !answers_nak && (position == cursor_ || (position > cursor_ && prompt));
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
  const bool in_last_guess = position < guessed_read_.end && beyond(guessed_read_.first, guessed_read_.length);
  const bool in_guess = (in_open_read || in_last_guess) && last_prompt_frame_ == 0;
  if (position >= first_ && !in_guess && request_gaps_.find(position) == nullptr) return false;
  if (segment.time - last_request_time_ >= patience()) return false;
  if (owed_ == Owed::kNothing && !resending_) return true;
  // After a NAK, only an older IPv4 identification tells the original from a resend.
  const int age = static_cast<std::int16_t>(last_ip_id_ - segment.ip_id);
  const bool id_follows_psn = segment.ip_id == static_cast<std::uint16_t>(segment.psn.value());
  return age > 0 && age <= kDeepestOvertaking && !id_follows_psn;
}

void Lane::take_late_arrival(Step& step, Position position) {
  const wire::Segment& segment = step.segment;
  if (const Gap* gap = request_gaps_.find(position); gap != nullptr && step.observer != nullptr) {
    step.observer->revise(gap->frame, 0, kMissedByCapture);
  }
  request_gaps_.fill(position, span_of(segment));
  ++counters_.out_of_order;
  counters_.payload_bytes += segment.payload_length;
  step.annotation.marks |= kOutOfOrder;
  if (late_frame_ == 0 || position != late_to_) {
    late_from_ = position;
    late_frame_ = segment.frame;
  }
  late_to_ = position + span_of(segment);
  Episode* episode = episodes_.latest();
  if (episode != nullptr && episode->stuck == position) episode->overtaken_frame = segment.frame;
}

bool Lane::reuses_read_psn(const wire::Segment& segment, Position position) const {
  if (position <= last_read_.first || position >= last_read_.end || slack_ != 0 || mtu() == 0) return false;
  if (segment.info().operation != wire::Operation::kRead) return true;
  const auto delivered = static_cast<std::uint64_t>(position - last_read_.first) * mtu();
  return segment.address != last_read_.address + delivered;  // Anything but the rest of the same READ.
}

Episode& Lane::open_episode(Position stuck, Nanoseconds began) {
  if (Episode* previous = episodes_.latest()) {
    previous->moved_on = true;
    began = std::max(began, previous->ended);
  }
  Episode& episode = episodes_.open();
  episode.stuck = stuck;
  episode.began = episode.ended = began;
  episode.horizon = sent_bound();
  episode.after_progress = was_answered();
  calm_ = false;

  const Gap* gap = request_gaps_.find(stuck);
  const bool overtaken = late_frame_ != 0 && stuck >= late_from_ && stuck < late_to_;
  if (gap != nullptr) episode.hole_frame = gap->frame;
  if (overtaken) episode.overtaken_frame = late_frame_;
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
  const auto damaged = std::ranges::find(damaged_, stuck, &Damaged::position);
  if (damaged != damaged_.end()) episode.damaged_frame = damaged->frame;
  return episode;
}

// The episode that a resend from `position` belongs to: the latest one, or a new one.
Episode& Lane::episode_for_rewind(const Step& step, Position position) {
  const wire::Segment& segment = step.segment;
  Episode* latest = episodes_.latest();
  if (latest != nullptr && latest->answered && segment.time - latest->last_nak.time >= patience())
    owed_ = Owed::kNothing;
  if (latest != nullptr && (owed_ != Owed::kNothing || latest->fatal_syndrome != 0)) return *latest;
  if (latest != nullptr && !latest->answered && !latest->moved_on) {
    const bool never_arrives =
        latest->first_nak || latest->stray_frame != 0 || request_gaps_.find(latest->stuck) != nullptr;
    if (position <= latest->stuck || never_arrives) return *latest;
  }

  // What the requester is missing: a response that did not pass the tap, one that did, or any answer at all.
  const bool awaits_response = segment.info().needs_response();
  const Position end = position + span_of(segment);
  const Gap* response_gap = awaits_response ? response_gaps_.first_within(position, end) : nullptr;
  const Message* pending = messages_.find(position);
  const bool cut_off = awaits_response && pending != nullptr && acked_ > pending->first && acked_ <= pending->last;
  const bool follows_late_run =
      late_frame_ != 0 && position == late_to_ && segment.time - last_request_time_ < patience();
  const Gap* request_gap = position > acked_ && was_answered() ? request_gaps_.first_within(acked_, position) : nullptr;
  Position stuck = position;
  if (response_gap != nullptr) {
    stuck = std::max(position, response_gap->from);
  } else if (cut_off) {
    stuck = std::max(position, acked_);
  } else if (follows_late_run) {
    stuck = late_from_;
  } else if (request_gap != nullptr && !awaits_response) {
    stuck = std::max(acked_, request_gap->from);
  }

  const bool again = latest != nullptr && latest->stuck == stuck;
  const Nanoseconds quiet_since = pending != nullptr && pending->complete ? pending->time : last_request_time_;
  Episode& episode =
      again ? *latest : open_episode(stuck, std::max(quiet_since, was_answered() ? facts_.last_progress.time : 0));
  episode.awaits_response = awaits_response && stuck >= position;
  if (follows_late_run && stuck == late_from_) {
    // Those packets were the start of this resend; its NAK did not pass the tap.
    episode.overtaken_frame = 0;
    const auto run = std::min(counters_.out_of_order, static_cast<std::uint64_t>(late_to_ - late_from_));
    counters_.out_of_order -= run;
    counters_.retransmitted_packets += run;
    if (step.observer != nullptr) step.observer->revise(late_frame_, kRetransmission, kOutOfOrder);
  }
  late_frame_ = 0;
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
  if (last_stray_frame_ != 0 && episode.stray_frame == 0) {
    episode.stray_frame = last_stray_frame_;
    episode.stray_psn = last_stray_psn_;
  }
  ++episode.resends;
  ++episode.unanswered_resends;
  episode.last_resend = {segment.frame, segment.time};
  if (!episode.first_resend) episode.first_resend = episode.last_resend;
  episode.rewound_to = position;
  episode.horizon = sent_bound();
  // An ACK can overtake the resend that a NAK prompted, and then still stands.
  episode.answered = episode.answered && owed_ != Owed::kNothing;
  episode.moved_on = episode.sent_more = false;

  const Position lacking = std::min(position, episode.stuck);
  for (Gaps* gaps : {&request_gaps_, &response_gaps_})
    gaps->mark_lost_from(gaps == &request_gaps_ ? std::max(lacking, acked_) : lacking);
  if (step.observer != nullptr) {
    for (const Gap& gap : response_gaps_.all()) {
      if (gap.to > lacking) step.observer->revise(gap.frame, 0, kMissedByCapture);
    }
  }
  owed_ = Owed::kNothing;
  resending_ = true;
  attempt_counted_ = false;
}

// Works out from its timing what prompted this resend.
void Lane::judge_prompt(Step& step, Episode& episode) {
  const Nanoseconds now = step.segment.time;
  const Nanoseconds since_attempt = now - (episode.last_resend ? episode.last_resend.time : episode.began);
  bool timed_out = since_attempt >= patience();
  if (owed_ != Owed::kNothing) {
    const Nanoseconds since_nak = now - episode.last_nak.time;
    const Nanoseconds asked = owed_ == Owed::kRnrNak ? wire::rnr_wait(episode.rnr_syndrome) : 0;
    timed_out = since_nak >= 2 * asked + (owed_ == Owed::kRnrNak ? kMostPatience : patience());
    if (timed_out || since_nak < asked / 2) {
      ++episode.unheeded_naks;
    } else if (owed_ == Owed::kRnrNak) {
      ++episode.rnr_resends;
    }
  } else if (!timed_out && episode.response_lost) {
    ++counters_.implied_naks;
    step.annotation.marks |= kImpliedNak;
  }
  if (!timed_out) return;
  ++episode.timeouts;
  ++counters_.timeouts;
  episode.longest_wait = std::max(episode.longest_wait, since_attempt);
  episode.shortest_wait = episode.shortest_wait == 0 ? since_attempt : std::min(episode.shortest_wait, since_attempt);
  step.annotation.marks |= kTimeout;
}

void Lane::take_resent(Step& step, Position position) {
  const wire::Segment& segment = step.segment;
  const wire::OpcodeInfo& info = segment.info();
  const Position span = span_of(segment);
  Episode& episode = *episodes_.latest();
  cursor_ = position + span;
  resending_ = cursor_ < next_;
  last_resent_frame_ = segment.frame;
  ++counters_.retransmitted_packets;
  counters_.retransmitted_bytes += segment.payload_length;
  ++episode.resent_packets;
  episode.resent_bytes += segment.payload_length;
  episode.ended = std::max(episode.ended, segment.time);
  step.annotation.marks |= kRetransmission;
  step.annotation.span = static_cast<std::uint32_t>(span);
  if (!damaged_.empty()) std::erase_if(damaged_, [&](const Damaged& damaged) { return damaged.position == position; });

  if (!request_gaps_.empty() && request_gaps_.fill(position, span)) {
    counters_.payload_bytes += segment.payload_length;
    if (info.starts_message() && position >= acked_ && messages_.size() < step.message_limit) {
      Message& message = start_message(step, position, messages_.insert(position));
      if (info.ends_message()) end_message(segment, position, message);
    }
  }
  if (const Message* message = step.observer != nullptr ? messages_.find(position) : nullptr)
    step.annotation.message = message->number;

  if (attempt_counted_ || cursor_ <= episode.stuck) return;
  attempt_counted_ = true;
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
  episode.selective =
      episode.selective || (resending_ && episode.sequence_naks > 0 && episode.resent_packets <= episode.resends);
  // Had the resend gone unanswered, the timer would have fired again by now.
  const Nanoseconds deadline = std::max({4 * episode.longest_wait, patience(),
                                         2 * wire::rnr_wait(episode.rnr_syndrome) * (episode.rnr_naks > 0 ? 1 : 0)});
  const bool timer_known = episode.timeouts > 0 || counters_.responses == 0;
  if (timer_known && episode.fatal_syndrome == 0 && segment.time - episode.last_resend.time > deadline)
    episode.moved_on = true;
}

void Lane::forget_restart() {
  Episode* episode = episodes_.latest();
  if (episode == nullptr || episode->resends == 0 || episode->rewound_to > first_) return;
  counters_.retransmitted_packets -= episode->resent_packets;
  counters_.retransmitted_bytes -= episode->resent_bytes;
  counters_.timeouts -= episode->timeouts;
  if (episode->fatal_syndrome == 0) {
    episodes_.drop_latest();
    return;
  }
  episode->resends = episode->timeouts = episode->unanswered_resends = 0;
  episode->resent_packets = episode->resent_bytes = 0;
  episode->first_resend = episode->last_resend = {};
  episode->ended = episode->last_nak.time;
}

}  // namespace rocescope::flow
