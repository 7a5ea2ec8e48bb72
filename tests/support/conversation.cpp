#include "tests/support/conversation.h"

#include <utility>

#include "libdecode/wire/build.h"

namespace rocescope::test {

Conversation::Conversation(Recording& recording, std::uint32_t requester_qpn, std::uint32_t responder_qpn)
    : recording_(recording) {
  request.source = response.destination = wire::Address::ipv4(0xC0000201);
  request.destination = response.source = wire::Address::ipv4(0xC0000202);
  request.dest_qp = responder_qpn;
  response.dest_qp = requester_qpn;
  request.source_port = response.source_port = wire::source_port_for(requester_qpn, responder_qpn);
  request.hop_limit = response.hop_limit = 64;
  request.address = 0x10000;
  request.rkey = 0x1234;
  response.msn = 1;
}

Conversation& Conversation::wait(Nanoseconds duration) {
  pause_ += duration;
  return *this;
}

Conversation& Conversation::send(std::uint8_t opcode, std::uint32_t psn, std::uint32_t length) {
  request.opcode = opcode;
  request.psn = wire::Psn(psn);
  request.dma_length = length;
  request.payload_length = static_cast<std::uint16_t>(request.info().payload ? std::min(length, wire::kLargestMtu) : 0);
  if (request.info().place == wire::kFirst) request.payload_length = kMtu;
  request.ack_request = request.info().ends_message();
  return add(request);
}

Conversation& Conversation::answer(std::uint8_t opcode, std::uint32_t psn, std::uint16_t payload,
                                   std::uint8_t syndrome) {
  response.opcode = opcode;
  response.psn = wire::Psn(psn);
  response.payload_length = payload;
  response.syndrome = syndrome;
  return add(response);
}

Conversation& Conversation::add(wire::Packet& packet) {
  ++packet.ip_id;
  std::vector<std::uint8_t> frame;
  wire::build_frame(packet, {}, {}, frame);
  return add(std::move(frame));
}

Conversation& Conversation::add(std::vector<std::uint8_t> frame) {
  const Nanoseconds time =
      (recording_.empty() ? kSecond : recording_.back().time) + kMicrosecond + std::exchange(pause_, 0);
  const auto length = static_cast<std::uint32_t>(frame.size());
  recording_.push_back({time, std::move(frame), length});
  return *this;
}

}  // namespace rocescope::test
