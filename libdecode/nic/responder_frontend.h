#pragma once

#include "libdecode/nic/qp_context.h"

namespace rocescope::nic {

// Checks and executes requests, makes the ACKs and NAKs, advances the MSN, and raises the responder's flag.
class ResponderFrontend {
 public:
  explicit ResponderFrontend(QpContext& qp) : qp_(qp) {}

  void start(wire::Psn first);
  void on_request(const Packet& packet);
  bool has_packet() const { return !responses_.empty(); }
  bool next_is_data() const { return responses_.front().opcode == wire::kReadResponseOnly; }
  void next_packet(Packet& packet);

 private:
  // Responses leave in the order of their requests.
  struct Response {
    wire::Opcode opcode;  // kReadResponseOnly stands for all of a READ's packets.
    Position position;
    std::uint8_t syndrome;
    std::uint32_t msn;
    bool holds_resource = false;
    bool continues = false;  // Its first packet is a MIDDLE or LAST.
    std::uint32_t length = 0;
    std::uint32_t packets_sent = 0;
    std::uint64_t original_value = 0;
    std::vector<std::uint8_t> data = {};
  };
  // A READ or atomic that a duplicate may ask for again.
  struct Remembered {
    Position first;
    Position end;
    bool atomic;
    std::uint64_t original_value;
  };
  struct Message {
    Operation open = Operation::kUnknown;
    std::uint64_t address = 0;  // Of the next byte: an IOVA for a WRITE, the receive's memory for a SEND.
    std::uint32_t rkey = 0;
    std::uint32_t remaining = 0;
    std::uint32_t length = 0;
  };

  void on_expected(const Packet& packet);
  void on_ahead(const Packet& packet, Position position);
  void report_gap();
  void on_duplicate(const Packet& packet, Position position);
  void on_unreliable(const Packet& packet, Position position);
  // `address` is set to where the packet's bytes are in the host's memory.
  Answers examine(const Packet& packet, std::uint64_t& address);
  void execute(const Packet& packet, std::uint64_t address);
  void finish_message(const Packet& packet);
  std::uint64_t apply_atomic(const Packet& packet, std::uint64_t address);
  void refuse(const Packet& packet, Position position, const Answers& answers);
  void acknowledge(Position position);
  void send_nak(std::uint8_t syndrome, Position position);
  void send_read(const Packet& packet, Position position, std::uint64_t address, bool holds_resource, bool continues);
  void send_atomic_ack(Position position, std::uint64_t original_value, bool holds_resource);
  std::uint8_t credit_code() const;
  Fifo<ReceiveRequest>& receives_for(const Packet& packet);

  QpContext& qp_;
  Position expected_ = 0;
  Position last_executed_ = 0;
  std::uint32_t msn_ = 0;
  bool nak_sent_ = false;
  std::uint32_t reads_in_progress_ = 0;
  Message message_;
  std::optional<ReceiveRequest> receive_;  // That the open SEND fills.
  Fifo<Response> responses_;
  Fifo<Remembered> remembered_;
  std::map<Position, Packet> held_;  // Packets beyond a gap.
};

}  // namespace rocescope::nic
