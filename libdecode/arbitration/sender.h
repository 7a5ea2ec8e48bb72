#pragma once

#include <deque>

#include "libdecode/arbitration/result.h"
#include "libdecode/arbitration/turn_evidence.h"
#include "libdecode/flow/annotation.h"

namespace rocescope::arbitration {

// One QP as its sender serves it.
struct QueuePair {
  // Its requests and its READ responses can each be in the middle of a message.
  struct Message {
    Nanoseconds start = 0;
    std::uint64_t bytes = 0;
    std::uint64_t turn = 0;         // The one that it began, if it began one.
    Nanoseconds own_previous = 0;   // Then the end of its QP's previous turn,
    Nanoseconds port_previous = 0;  // and that of the turn before it.
    wire::FrameNumber frame = 0;
    bool open = false;
    bool whole = false;  // Its first packet was seen.
  };
  // One message at a time is followed to its ACK.
  struct Sample {
    wire::FrameNumber last_frame = 0;
    Nanoseconds start = 0;
    std::uint64_t bytes = 0;
    wire::Operation operation = wire::Operation::kSend;
  };

  bool is_open() const { return request.open || response.open; }
  bool ends_with_ack_request() const { return sent_ack_request && unrequested == 0; }
  void note_wait(Nanoseconds wait, wire::FrameNumber until) {
    if (wait <= service.longest_wait) return;
    service.longest_wait = wait;
    service.longest_wait_frame = until;
  }

  Service service;
  std::optional<std::uint32_t> qpn;
  std::uint32_t lane = 0;
  Message request;
  Message response;
  Sample sample;
  Nanoseconds last_time = 0;

  std::uint64_t last_turn = 0;  // Turns and runs count from 1.
  std::uint64_t last_run = 0;
  const QueuePair* followed = nullptr;
  std::uint32_t place_in_run = 0;
  std::uint32_t in_flight = 0;
  std::uint32_t most_in_flight = 0;
  std::uint32_t unrequested = 0;  // Packets since the last AckReq.
  std::uint32_t most_unrequested = 0;
  bool reads = false;
  bool sent_ack_request = false;  // These four are since the start of its last turn.
  bool got_ack = false;
  bool sent_ack = false;
  bool sent_response = false;
  bool got_ack_while_waiting = false;
};

// Follows the port of one host: who had it, and for how long. Memory grows with its QPs only.
class Sender {
 public:
  QueuePair& add_queue_pair(wire::Endpoint peer);
  std::size_t pending_turns() const { return turns_.size(); }
  bool has_data() const { return port_.packets > 0; }
  bool is_ecn_capable() const { return ecn_capable_; }

  void on_sent(QueuePair& qp, const wire::Segment& segment, const flow::Annotation& annotation);
  void on_answer(QueuePair& qp, const wire::Segment& segment, const flow::Annotation& annotation);
  // A CNP to it, or an ECN mark on its packet.
  void on_congestion(Nanoseconds time);
  // Weighs the turns so far, and forgets them.
  void settle();
  // `obstacle` is why the capture cannot be trusted, if so.
  Group finish(std::string name, std::string obstacle);

 private:
  enum Timed : std::uint8_t { kWriteSent, kSendSent, kReadSent, kWriteDone, kSendDone, kReadDone, kTimedCount };

  bool starts_run(Nanoseconds time) const;
  void end_run();
  void begin_turn(QueuePair& qp, const wire::Segment& segment);
  void end_turn();
  Wait wait_of(const QueuePair& qp) const;
  void follow_message(QueuePair& qp, const wire::Segment& segment, const flow::Annotation& annotation);
  void keep_bursts_to_draw();

  std::deque<QueuePair> qps_;
  Port port_;
  QueuePair* holder_ = nullptr;
  Turn turn_;
  std::uint64_t turn_number_ = 0;
  std::vector<Turn> turns_;  // Those just before turn_.
  std::uint64_t open_qps_ = 0;
  std::uint64_t repeats_ = 0;  // Bursts that are a QP's third or later, and those that kept the rotation.
  std::uint64_t rotations_ = 0;
  Nanoseconds first_time_ = 0;
  Nanoseconds last_time_ = 0;
  Nanoseconds paced_until_ = INT64_MIN;
  PortTiming timing_{kMicrosecond, INT64_MAX / 4};
  bool time_went_back_ = false;
  bool ecn_capable_ = false;
  Run run_;
  std::uint64_t run_number_ = 0;
  Nanoseconds run_start_ = 0;
  Case runs_;
  std::size_t kept_records_ = 0;
  bool drawn_contention_ = false;
  TurnEvidence evidence_;
  std::array<FitSums, kTimedCount> times_;
};

}  // namespace rocescope::arbitration
