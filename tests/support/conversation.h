#pragma once

#include "libdecode/wire/aeth.h"
#include "tests/support/recording.h"

namespace rocescope::test {

// Writes the frames of one RC connection by hand, for what Soft-RoCE does not produce.
class Conversation {
 public:
  static constexpr std::uint32_t kMtu = 1024;

  explicit Conversation(Recording& recording, std::uint32_t requester_qpn = 0x11, std::uint32_t responder_qpn = 0x12);

  // The fields that every packet of each direction starts from.
  wire::Packet request;
  wire::Packet response;

  Conversation& wait(Nanoseconds duration);
  Conversation& send(std::uint8_t opcode, std::uint32_t psn, std::uint32_t length = kMtu);
  Conversation& write(std::uint32_t psn, std::uint32_t length = 64) { return send(wire::kWriteOnly, psn, length); }
  Conversation& read(std::uint32_t psn, std::uint32_t length) { return send(wire::kReadRequest, psn, length); }
  Conversation& answer(std::uint8_t opcode, std::uint32_t psn, std::uint16_t payload = kMtu,
                       std::uint8_t syndrome = wire::kAckNoCredits);
  Conversation& ack(std::uint32_t psn, std::uint8_t syndrome = wire::kAckNoCredits) {
    return answer(wire::kAcknowledge, psn, 0, syndrome);
  }
  Conversation& add(std::vector<std::uint8_t> frame);

 private:
  Conversation& add(wire::Packet& packet);

  Recording& recording_;
  Nanoseconds pause_ = 0;
};

}  // namespace rocescope::test
