#include "libdecode/arbitration/sender.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <tuple>

namespace rocescope::arbitration {
namespace {

using wire::Operation;

// A run ends at a pause that is this long, and this many times the mean gap between packets.
constexpr Nanoseconds kShortestPause = 10 * kMicrosecond;
constexpr Nanoseconds kPauseInGaps = 10;
constexpr Nanoseconds kPacingLasts = 100 * kMillisecond;
// If one wait in this many has an idle port and no explanation, the others may hide stalls too.
constexpr std::uint64_t kHiddenStalls = 20;
constexpr std::size_t kMostRuns = 64;
constexpr std::size_t kMostRecords = 1 << 16;
constexpr std::size_t kDrawnBursts = 400;

std::string lane_name(const QueuePair& qp) {
  return qp.qpn ? fmt::format("{:#x}", *qp.qpn) : fmt::format("to:{:#x}", qp.service.peer.qpn.value_or(0));
}

}  // namespace

QueuePair& Sender::add_queue_pair(wire::Endpoint peer) {
  QueuePair& qp = qps_.emplace_back();
  qp.service.peer = peer;
  qp.lane = static_cast<std::uint32_t>(qps_.size() - 1);
  return qp;
}

void Sender::on_sent(QueuePair& qp, const wire::Segment& segment, const flow::Annotation& annotation) {
  const wire::OpcodeInfo& info = segment.info();
  if (!info.is_request() && info.operation != Operation::kReadResponse) {
    qp.sent_ack = true;
    return;
  }
  if (timing_.tick > 1 && segment.time % timing_.tick != 0) timing_.tick = 1;
  ecn_capable_ = ecn_capable_ || (segment.traffic_class & 3) != 0;
  if (segment.congestion_experienced()) on_congestion(segment.time);
  if (port_.packets == 0) first_time_ = segment.time;
  if (port_.packets > 0 && segment.time < last_time_) time_went_back_ = true;
  if (port_.packets == 0 || starts_run(segment.time)) {
    end_run();
    ++run_number_;
    run_start_ = segment.time;
  }
  if (&qp != holder_ || qp.last_run != run_number_) begin_turn(qp, segment);
  ++port_.packets;
  ++turn_.packets;
  turn_.bytes += segment.network_length;
  turn_.largest = std::max(turn_.largest, segment.network_length);

  qp.got_ack_while_waiting = false;
  qp.sent_response = qp.sent_response || info.is_response();
  if (info.is_request() && info.is_reliable()) {
    // Until the pairing no ACK counts, so the number in flight only grows.
    qp.in_flight = qp.qpn ? annotation.in_flight : UINT32_MAX;
    if (qp.qpn) qp.most_in_flight = std::max(qp.most_in_flight, qp.in_flight);
    qp.most_unrequested = std::max(qp.most_unrequested, ++qp.unrequested);
    if (segment.ack_request) qp.unrequested = 0;
    qp.reads = qp.reads || info.operation == Operation::kRead;
    qp.sent_ack_request = qp.sent_ack_request || segment.ack_request;
  }
  if (info.place != wire::kMiddle || !(info.is_request() ? qp.request : qp.response).open) {
    follow_message(qp, segment, annotation);
  } else {
    (info.is_request() ? qp.request : qp.response).bytes += segment.payload_length;
  }
  last_time_ = turn_.end = qp.last_time = segment.time;
}

void Sender::follow_message(QueuePair& qp, const wire::Segment& segment, const flow::Annotation& annotation) {
  const wire::OpcodeInfo& info = segment.info();
  QueuePair::Message& message = info.is_request() ? qp.request : qp.response;
  open_qps_ -= qp.is_open() ? 1 : 0;
  port_.most_at_once = std::max(port_.most_at_once, open_qps_ + 1);
  if (info.starts_message() || !message.open) {
    message = {.start = segment.time,
               .turn = turn_.packets == 1 ? turn_number_ : 0,
               .own_previous = qp.last_time,
               .port_previous = last_time_,
               .frame = segment.frame,
               .whole = info.starts_message()};
    if (turn_.packets > 1 && ++turn_.messages == 2) turn_.first_bytes = turn_.bytes - segment.network_length;
  }
  message.bytes += segment.payload_length;
  message.open = !info.ends_message();
  open_qps_ += qp.is_open() ? 1 : 0;
  if (message.open || !message.whole || !info.payload) return;

  const auto size = static_cast<double>(message.bytes);
  const Timed sent = info.is_response() ? kReadSent : info.operation == Operation::kSend ? kSendSent : kWriteSent;
  if (!info.starts_message()) times_[sent].add(size, static_cast<double>(segment.time - message.start));
  if (info.is_request()) {
    if (qp.sample.last_frame == 0) qp.sample = {segment.frame, message.start, message.bytes, info.operation};
    return;
  }
  if (annotation.round_trip < 0) return;
  times_[kReadDone].add(size, static_cast<double>(annotation.round_trip));
  const Nanoseconds asked = segment.time - annotation.round_trip;
  timing_.quickest_read = std::clamp<Nanoseconds>(message.start - asked, 0, timing_.quickest_read);
  if (message.turn == 0) return;
  if (const Nanoseconds since = std::max(asked, message.own_previous); message.port_previous > since)
    qp.note_wait(message.start - since, message.frame);
  const std::uint64_t back = turn_number_ - message.turn;
  if (back <= turns_.size()) (back == 0 ? turn_ : turns_[turns_.size() - back]).asked = asked;
}

void Sender::on_answer(QueuePair& qp, const wire::Segment& segment, const flow::Annotation& annotation) {
  qp.got_ack = qp.got_ack_while_waiting = true;
  QueuePair::Sample& sample = qp.sample;
  if (sample.last_frame == 0 || annotation.answers < sample.last_frame) return;
  if (annotation.answers == sample.last_frame) {
    times_[sample.operation == Operation::kSend ? kSendDone : kWriteDone].add(
        static_cast<double>(sample.bytes), static_cast<double>(segment.time - sample.start));
  }
  sample.last_frame = 0;
}

// The first sign that the capture has may not be the first that the sender got, so it reaches back too.
void Sender::on_congestion(Nanoseconds time) {
  turn_.paced = true;
  for (auto turn = turns_.rbegin(); turn != turns_.rend() && !turn->paced && turn->end > time - kPacingLasts; ++turn)
    turn->paced = true;
  paced_until_ = time + kPacingLasts;
}

bool Sender::starts_run(Nanoseconds time) const {
  const Nanoseconds pause = time - last_time_;
  return pause >= kShortestPause &&
         pause / kPauseInGaps > (time - first_time_) / static_cast<Nanoseconds>(port_.packets);
}

void Sender::end_run() {
  end_turn();
  if (run_.size() > 1) {
    ++port_.runs;
    if (runs_.runs.size() < kMostRuns && kept_records_ < kMostRecords) {
      kept_records_ += run_.size();
      runs_.runs.push_back(run_);
    }
  }
  run_.clear();
}

// A QP in the middle of a message has more to send, unless its window is full.
Wait Sender::wait_of(const QueuePair& qp) const {
  // Some arbiters spend a turn on an ACK, and some do not.
  if (!qp.is_open() || qp.sent_ack) return Wait::kUnknown;

  if (qp.response.open) return Wait::kCut;
  // A turn spent on READ responses says nothing of the window.
  if (qp.sent_response) return Wait::kUnknown;
  // A full window is opened by an ACK, which was asked for.
  const bool paired = qp.in_flight != UINT32_MAX;
  if (!qp.got_ack && (paired ? !qp.ends_with_ack_request() : !qp.sent_ack_request)) return Wait::kCut;
  // The PSNs of a READ are in flight whatever the window.
  if (!paired || qp.reads) return Wait::kUnknown;
  if (qp.in_flight >= qp.most_in_flight) return qp.got_ack_while_waiting ? Wait::kStalled : Wait::kUnknown;
  // Near the receiver ACKs pass early, and the number in flight says nothing about the window.
  const bool sees_window = qp.most_in_flight > 2 * qp.most_unrequested;
  return sees_window && !qp.ends_with_ack_request() ? Wait::kCut : Wait::kUnknown;
}

void Sender::begin_turn(QueuePair& qp, const wire::Segment& segment) {
  const QueuePair* before = holder_;
  end_turn();
  ++turn_number_;
  const std::uint64_t back = qp.last_turn == 0 ? 0 : turn_number_ - qp.last_turn;
  turn_ = {.start = segment.time,
           .since_previous = static_cast<std::uint32_t>(back <= UINT32_MAX ? back : 0),
           .lane = qp.lane,
           .messages = 1,
           .wait = wait_of(qp),
           .after_ack = qp.sent_ack,
           .paced = (qp.is_open() ? qp.last_time : segment.time) <= paced_until_};
  if (back > 1 && qp.is_open()) qp.note_wait(segment.time - qp.last_time, segment.frame);
  if (before != nullptr) {
    repeats_ += qp.followed != nullptr ? 1 : 0;
    rotations_ += qp.followed == before ? 1 : 0;
    qp.followed = before;
  }
  if (qp.last_run != run_number_) {
    qp.place_in_run = static_cast<std::uint32_t>(run_.size());
    run_.push_back({.lane = qp.lane, .start = static_cast<double>(segment.time - run_start_)});
  }
  qp.last_run = run_number_;
  qp.last_turn = turn_number_;
  qp.sent_ack_request = qp.got_ack = qp.sent_ack = qp.sent_response = false;
  holder_ = &qp;
}

void Sender::end_turn() {
  if (holder_ == nullptr) return;
  Service& service = holder_->service;
  service.packets += turn_.packets;
  service.bytes += turn_.bytes;
  ++service.bursts;
  service.longest_burst = std::max<std::uint64_t>(service.longest_burst, turn_.packets);
  Record& record = run_[holder_->place_in_run];
  record.end = static_cast<double>(turn_.end - run_start_);
  record.workload += static_cast<double>(turn_.bytes);
  turn_.unfinished = holder_->is_open();
  turns_.push_back(turn_);
  holder_ = nullptr;
}

// From the first wait in the middle of a message, or else from the start, to the end of that spell of traffic.
void Sender::keep_bursts_to_draw() {
  auto first = std::ranges::find(turns_, Wait::kCut, &Turn::wait);
  drawn_contention_ = first != turns_.end();
  if (!drawn_contention_ && !port_.bursts.empty()) return;
  first -= drawn_contention_ ? std::min<std::ptrdiff_t>(first->since_previous, first - turns_.begin())
                             : first - turns_.begin();
  port_.bursts.clear();
  for (auto turn = first; turn != turns_.end() && port_.bursts.size() < kDrawnBursts; ++turn) {
    const auto start = static_cast<double>(turn->start - first->start);
    if (port_.bursts.size() > 2 && start > 2 * port_.bursts.back().end + kShortestPause) break;
    port_.bursts.push_back(
        {turn->lane, 0, start, static_cast<double>(turn->end - first->start), static_cast<double>(turn->packets)});
  }
}

void Sender::settle() {
  if (qps_.size() > 1 && !turns_.empty()) {
    if (!drawn_contention_) keep_bursts_to_draw();
    const bool own = std::ranges::all_of(turns_, [&](const Turn& turn) { return qps_[turn.lane].qpn.has_value(); });
    std::vector<std::uint32_t> ids(turns_.size());
    std::ranges::transform(turns_, ids.begin(), [&](const Turn& turn) {
      return (own ? qps_[turn.lane].qpn : qps_[turn.lane].service.peer.qpn).value_or(0);
    });
    const std::uint64_t tests = evidence_.low_id_first.tests;
    evidence_.shares.resize(qps_.size());
    weigh_turns(turns_, ids, timing_, evidence_);
    if (!own && evidence_.low_id_first.tests > tests) evidence_.ids_are_foreign = true;
  }
  // A sender that has gone quiet gives its room back.
  const bool quiet = turns_.size() < turns_.capacity() / 4;
  turns_.clear();
  if (quiet) turns_.shrink_to_fit();
}

Group Sender::finish(std::string name, std::string obstacle) {
  end_run();
  settle();
  Group group{.name = std::move(name), .time_unit = "ns", .size_unit = "byte", .modes = {""}};

  std::vector<const QueuePair*> active;
  std::vector<double> bytes;
  for (const QueuePair& qp : qps_) {
    if (qp.service.packets == 0) continue;
    active.push_back(&qp);
    bytes.push_back(static_cast<double>(qp.service.bytes));
  }
  std::ranges::stable_sort(active, {},
                           [](const QueuePair* qp) { return std::tuple(!qp->qpn, qp->qpn, qp->service.peer.qpn); });
  const double total = std::accumulate(bytes.begin(), bytes.end(), 0.0);
  std::vector<std::uint32_t> places(qps_.size());
  for (const QueuePair* qp : active) {
    places[qp->lane] = static_cast<std::uint32_t>(group.lanes.size());
    group.lanes.push_back({qp->qpn, lane_name(*qp), qp->service});
    group.lanes.back().service->share = static_cast<double>(qp->service.bytes) / std::max(total, 1.0);
  }
  for (Record& burst : port_.bursts) burst.lane = places[burst.lane];
  for (Run& run : runs_.runs) {
    for (Record& record : run) record.lane = places[record.lane];
    std::ranges::sort(run, {}, &Record::lane);
  }
  if (!runs_.runs.empty()) group.cases.push_back(summarize(runs_));
  port_.fairness = jain_index(bytes);
  if (repeats_ >= kFewestTests && active.size() > 2)
    port_.rotation = static_cast<double>(rotations_) / static_cast<double>(repeats_);
  group.port = port_;

  constexpr std::array<std::string_view, kTimedCount> kNames{"WRITE on the wire",  "SEND on the wire",
                                                             "READ on the wire",   "WRITE until its ACK",
                                                             "SEND until its ACK", "READ from its request"};
  for (std::size_t timed = 0; timed < kTimedCount; ++timed) {
    if (!times_[timed].empty()) group.fits.push_back(times_[timed].fit(std::string(kNames[timed])));
  }

  if (evidence_.stalls.tests == 0) {
    evidence_.obstacle = "No QP is seen to wait with work in hand, so the program alone may have set the order.";
  }
  const Tally& ready = evidence_.resource;
  if (kHiddenStalls * (ready.tests - ready.in_favour) > ready.tests) {
    evidence_.obstacle =
        "The port often idles while QPs seem ready, so something that the capture does not show holds them back.";
  }
  if (time_went_back_) evidence_.obstacle = "Time runs backwards in the capture, so its order may not be the port's.";
  if (!obstacle.empty()) evidence_.obstacle = std::move(obstacle);
  if (active.size() == 1) evidence_.obstacle = "It has one QP, so nothing competes.";
  std::vector<std::string> names(qps_.size());
  std::ranges::transform(qps_, names.begin(), lane_name);
  group.judgements = judge_turns(evidence_, names);
  if (evidence_.ids_are_foreign)
    group.notes.emplace_back("The capture does not show all of the sender's QPNs, so those of the peers stand in.");
  return group;
}

}  // namespace rocescope::arbitration
