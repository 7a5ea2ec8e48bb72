// Requests that use a PSN for the first time.
#include <algorithm>

#include "libdecode/base/capped.h"
#include "libdecode/flow/lane.h"

namespace rocescope::flow {
namespace {

using wire::Operation;

constexpr std::size_t kMostDamaged = 16;

}  // namespace

const Lane::Troubles Lane::kNoTroubles;
const Lane::Reads Lane::kNoReads;

Position Lane::take_unexpected_request(Step& step) {
  if (!has_requests()) begin_requests(step.segment);
  const Position position = position_of(step.segment.psn);
  if (place_request(step, position)) take_new_request(step, position);
  const Episode* episode = latest_episode();
  calm_ = slack_ == 0 && !troubles().resending && (episode == nullptr || episode->is_over());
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
  began_mid_message_ = !segment.info().starts_message();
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
    const wire::Segment& segment = step.segment;
    ensure_troubles().request_gaps.add({.from = next_,
                                        .to = position,
                                        .frame = segment.frame,
                                        .time = segment.time,
                                        .id_before = last_ip_id_,
                                        .id_after = segment.ip_id,
                                        .mid_message = !segment.info().starts_message()});
    step.annotation.marks |= position <= acked_ ? kGap | kMissedByCapture : kGap;
    if (message_open_ && !messages_.empty()) messages_.back().last = next_ - 1;
    message_open_ = false;
  }
  return true;
}

// The latest READ was sent before the MTU was known. The PSN that follows it shows how many it took.
void Lane::settle_read_span(Position position) {
  if (mtu() == 0 && position < next_) return;
  LastRead& read = ensure_reads().last;
  Position end = next_;
  for (std::uint32_t candidate = wire::kLargestMtu; candidate >= wire::kSmallestMtu; candidate /= 2) {
    const Position candidate_end = read.first + wire::packets_for(read.length, candidate);
    if (mtu() != 0 ? candidate == mtu() : candidate_end <= position) end = candidate_end;
  }
  if (Episode* episode = latest_episode(); episode != nullptr && episode->horizon == sent_bound()) {
    episode->horizon = end;
    if (episode->resent_to > read.first) episode->resent_to = end;
  }
  next_ = read.end = end;
  slack_ = 0;
  if (mtu() == 0) ensure_reads().guessed = read;

  if (!messages_.empty() && messages_.back().first == read.first) messages_.back().last = end - 1;
}

// A new request that starts or ends a message, or asks for an ACK.
[[gnu::flatten]] void Lane::take_message_edge(Step& step, Position position) {
  const wire::Segment& segment = step.segment;
  const wire::OpcodeInfo& info = segment.info();
  if (!info.ends_message() && segment.ack_request) facts_.acks_inside_messages = true;
  if (shows_mtu(segment)) facts_.request_mtu = segment.payload_length;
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
  if (info.operation == Operation::kRead) {
    next_ = message.last + 1;
    ensure_reads().last = {position, next_, segment.address, segment.dma_length};
    step.annotation.span = static_cast<std::uint32_t>(next_ - position);
    if (!segment.extensions_captured) {
      slack_ = kFar;
    } else if (mtu() == 0) {
      slack_ = wire::packets_for(segment.dma_length, wire::kSmallestMtu) - step.annotation.span;
    }
    calm_ = calm_ && slack_ == 0;
  }
  if (position < acked_) [[unlikely]]
    settle_answered(step);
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
  message.wants_answer = segment.ack_request || info.needs_response();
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
  if (ensure_troubles().damaged.size() < kMostDamaged) troubles_->damaged.push_back({position, frame});
  Episode* episode = latest_episode();
  if (episode != nullptr && episode->stuck == position && episode->damaged_frame == 0) episode->damaged_frame = frame;
}

// A packet that fills a gap, or lies before all others. Each piece of a message was counted as one, until now.
void Lane::take_first_sighting(Step& step, Position position) {
  const wire::Segment& segment = step.segment;
  const wire::OpcodeInfo& info = segment.info();
  const Position span = span_of(segment);
  Gaps& gaps = troubles_->request_gaps;
  if (const Position lowest = std::min(first_, troubles_->lowest); position < lowest) {
    gaps.add({.from = position,
              .to = lowest,
              .frame = facts_.first_request.frame,
              .time = facts_.first_request.time,
              .lost = true,
              .mid_message = began_mid_message_});
    troubles_->lowest = position;
    began_mid_message_ = !info.starts_message();
  }
  const std::optional<Gap> gap = gaps.fill(position, span, !info.starts_message());
  if (!gap && gaps.may_have_dropped(position, segment.time)) gaps.fill_dropped();
  const bool begins_piece = info.starts_message() || (gap && (position > gap->from || position == troubles_->lowest));
  const bool joins_next = gap && gap->mid_message && position + span >= gap->to && !info.ends_message();
  const int change = (begins_piece ? 1 : 0) - (joins_next ? 1 : 0);
  std::uint64_t& operations =
      traffic_.operations[static_cast<std::size_t>(info.operation) % traffic_.operations.size()];
  if (change > 0 || operations > 0) operations += static_cast<std::uint64_t>(change);
  traffic_.payload_bytes += segment.payload_length;
  if (!gap || !info.starts_message() || position < acked_ || messages_.size() >= step.message_limit) return;
  Message& message = start_message(step, position, messages_.insert(position));
  if (info.ends_message()) end_message(segment, position, message);
}

// The file gave the answer first.
[[gnu::noinline]] void Lane::settle_answered(Step& step) {
  step.follows_its_answer = was_answered();
  for (; !messages_.empty() && messages_.front().last + slack_ < acked_; messages_.pop_front())
    accept(messages_.front());
}

}  // namespace rocescope::flow
