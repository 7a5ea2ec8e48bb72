// Requests that use a PSN for the first time.
#include <algorithm>

#include "libdecode/flow/lane.h"
#include "libdecode/wire/capped.h"

namespace rocescope::flow {
namespace {

using wire::Operation;

// A jump of this many PSNs after this much silence is a new connection rather than a gap.
constexpr Position kSuspectJump = 4096;
constexpr Nanoseconds kReconnectPause = 100 * wire::kMillisecond;
constexpr Nanoseconds kRestartPause = 10 * wire::kSecond;
// No requester goes back this far behind what was acknowledged.
constexpr Position kDeepestRewind = 1 << 15;
constexpr std::size_t kMostDamaged = 16;

std::uint64_t fingerprint(const wire::Segment& segment) {
  return wire::mix(segment.address ^ std::uint64_t{segment.rkey} << 32,
                   std::uint64_t{segment.dma_length} << 32 | segment.payload_length << 8 | segment.opcode);
}

}  // namespace

const Lane::Troubles Lane::kNoTroubles;
const Lane::Reads Lane::kNoReads;

Position Lane::take_unexpected_request(Step& step) {
  if (!has_requests()) begin_requests(step.segment);
  const Position position = position_of(step.segment.psn);
  if (place_request(step, position)) take_new_request(step, position);
  const Episode* episode = latest_episode();
  calm_ = slack_ == 0 && !troubles().resending && (episode == nullptr || episode->moved_on || episode->answered);
  return position;
}

void Lane::on_datagram(Step& step) {
  if (!has_requests()) begin_requests(step.segment);
  step.annotation.expected = step.annotation.position = static_cast<Position>(traffic_.requests++);
  step.annotation.message = ++traffic_.messages;
  ++traffic_.operations[static_cast<std::size_t>(Operation::kSend)];
  traffic_.payload_bytes += step.segment.payload_length;
}

void Lane::begin_requests(const wire::Segment& segment) {
  const bool responses_came_first = traffic_.responses > 0;
  next_ = first_ = responses_came_first ? unwrap(segment.psn, acked_) : segment.psn.value();
  if (!responses_came_first || std::abs(acked_ - first_) > kFar) acked_ = first_answered_ = first_;
  facts_.first_request = {segment.frame, segment.time};
  first_fingerprint_ = fingerprint(segment);
  last_request_time_ = segment.time;
}

// Deals with a request that may not be the next in order. True if its PSN is new.
bool Lane::place_request(Step& step, Position position) {
  if (slack_ != 0) settle_read_span(position);
  step.annotation.expected = (troubles().resending ? troubles().cursor : next_) - first_;
  if (position < next_) {
    take_old_request(step, position);
    return false;
  }
  if (Episode* episode = latest_episode()) note_new_request(step.segment, *episode);
  if (troubles_) troubles_->resending = false;
  if (position > next_) {
    troubled().request_gaps.add(next_, position, step.segment.frame);
    step.annotation.marks |= position <= acked_ ? kGap | kMissedByCapture : kGap;
    if (message_open_ && !messages_.empty()) messages_.back().last = next_ - 1;
    message_open_ = false;
  }
  return true;
}

// The latest READ was sent before the MTU was known. The PSN that follows it shows how many it took.
void Lane::settle_read_span(Position position) {
  if (mtu() == 0 && position < next_) return;
  LastRead& read = reading().last;
  Position end = next_;
  for (std::uint32_t candidate = wire::kLargestMtu; candidate >= wire::kSmallestMtu; candidate /= 2) {
    const Position candidate_end = read.first + wire::packets_for(read.length, candidate);
    if (mtu() != 0 ? candidate == mtu() : candidate_end <= position) end = candidate_end;
  }
  next_ = read.end = end;
  slack_ = 0;
  if (mtu() == 0) reading().guessed = read;

  if (!messages_.empty() && messages_.back().first == read.first) messages_.back().last = end - 1;
}

Position Lane::span_of(const wire::Segment& segment) const {
  if (segment.info().operation != Operation::kRead) return 1;
  return wire::packets_for(segment.dma_length, mtu() != 0 ? mtu() : wire::kLargestMtu);
}

// A new request that starts or ends a message, or asks for an ACK.
[[gnu::flatten]] void Lane::take_message_edge(Step& step, Position position) {
  const wire::Segment& segment = step.segment;
  const wire::OpcodeInfo& info = segment.info();
  if (!info.ends_message()) {
    facts_.acks_inside_messages = facts_.acks_inside_messages || segment.ack_request;
    if (wire::is_mtu(segment.payload_length)) facts_.request_mtu = segment.payload_length;
  }
  if (info.starts_message() || !message_open_ || messages_.empty()) {
    while (messages_.size() >= step.message_limit) {
      if (messages_.front().info().needs_response()) --reads_outstanding_;
      messages_.pop_front();
    }
    ++traffic_.messages;
    ++traffic_.operations[static_cast<std::size_t>(info.operation) % traffic_.operations.size()];
    start_message(step, position, messages_.push_back()).number = static_cast<std::uint32_t>(traffic_.messages);
  }
  message_open_ = !info.ends_message();
  if (message_open_) return;
  Message& message = messages_.back();
  end_message(segment, position, message);
  if (info.operation != Operation::kRead) return;

  next_ = message.last + 1;
  reading().last = {position, next_, segment.address, segment.dma_length};
  step.annotation.span = static_cast<std::uint32_t>(next_ - position);
  if (!segment.extensions_captured) {
    slack_ = kFar;
  } else if (mtu() == 0) {
    slack_ = wire::packets_for(segment.dma_length, wire::kSmallestMtu) - step.annotation.span;
  }
  calm_ = calm_ && slack_ == 0;
}

Message& Lane::start_message(const Step& step, Position position, Message& message) {
  const wire::Segment& segment = step.segment;
  const wire::OpcodeInfo& info = segment.info();
  message.first = message.last = position;
  message.first_frame = message.last_frame = segment.frame;
  message.time = segment.time;
  message.address = segment.address;
  message.rkey = segment.rkey;
  message.length = segment.dma_length;
  message.first_payload = segment.payload_length;
  message.reads_ahead = reads_outstanding_;
  message.opcode = segment.opcode;
  message.has_key = info.has(wire::kReth | wire::kAtomicEth) && segment.extensions_captured;
  message.needs_receive = info.needs_receive();
  message.length_contradicted =
      message.has_key && info.place == wire::kFirst && segment.dma_length <= segment.payload_length;
  if (info.needs_response())
    facts_.most_reads_outstanding = std::max(facts_.most_reads_outstanding, ++reads_outstanding_);
  return message;
}

void Lane::end_message(const wire::Segment& segment, Position position, Message& message) {
  const wire::OpcodeInfo& info = segment.info();
  message.last = position + span_of(segment) - 1;
  message.last_frame = segment.frame;
  message.time = segment.time;
  message.complete = segment.extensions_captured || info.operation != Operation::kRead;
  message.needs_receive = info.needs_receive();
  if (info.has(wire::kIeth) && segment.extensions_captured) {
    message.invalidates = true;
    message.rkey = segment.immediate;
  }
  if (message.has_key && info.operation == Operation::kWrite) {
    message.length_contradicted =
        (position - message.first) * message.first_payload + segment.payload_length != message.length;
  }
  // The NAK of a message's first packet can pass the tap before its last one does.
  Episode* episode = calm_ ? nullptr : latest_episode();
  if (episode != nullptr && episode->stuck >= message.first && episode->stuck <= message.last)
    episode->message = message;
}

void Lane::note_damage(Position position, FrameNumber frame) {
  if (troubled().damaged.size() < kMostDamaged) troubles_->damaged.push_back({position, frame});
  Episode* episode = latest_episode();
  if (episode != nullptr && episode->stuck == position && episode->damaged_frame == 0) episode->damaged_frame = frame;
}

bool Lane::request_is_foreign(const wire::Segment& segment, bool port_changed) const {
  if (!has_requests()) return false;
  const Position position = position_of(segment.psn);
  const Episode* episode = latest_episode();
  if (episode != nullptr && !episode->answered && position == episode->stuck && position != first_) return false;
  const bool refused = episode != nullptr && episode->fatal_syndrome != 0;
  const bool paused = port_changed || refused || segment.time - last_request_time_ >= kReconnectPause;

  if (position > sent_bound()) return position - sent_bound() > (paused ? kSuspectJump : kFar);
  if (position < next_ - 4 * kFar || position < acked_ - kDeepestRewind) return true;
  if (paused && position < first_ - kSuspectJump) return true;
  // Programs that start every QP at one PSN come back to it.
  if (position == first_ && segment.icrc != wire::Icrc::kBad && fingerprint(segment) != first_fingerprint_) return true;
  if (position > first_) return false;
  // No timer explains a pause this long: after everything was acknowledged, or beside the timeouts seen so far.
  const Nanoseconds pause = segment.time - last_request_time_;
  if (acked_ >= next_ && pause >= kRestartPause &&
      (episode == nullptr || episode->moved_on || episode->ignored_answers == 0))
    return true;
  if (episode != nullptr && episode->timeouts > 1 &&
      pause > std::max(wire::kSecond, 8 * wire::capped(episode->longest_wait)))
    return true;
  if (position >= acked_) return false;
  // After trouble that ended well nobody reconnects; rather, the capture missed how far back the last resend went.
  const bool gave_up =
      episode != nullptr && episode->timeouts > 0 && (!episode->answered || episode->ignored_answers > 0);
  return port_changed || (gave_up && episode->rewound_to > first_);
}

}  // namespace rocescope::flow
