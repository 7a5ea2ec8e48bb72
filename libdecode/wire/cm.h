#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "libdecode/wire/packet.h"

namespace rocescope::wire {

// The attribute IDs of the connection manager's messages.
enum class CmType : std::uint16_t { kReq = 0x10, kMra, kRej, kRep, kRtu, kDreq, kDrep, kSidrReq, kSidrRep, kLap, kApr };
std::string_view name_of(CmType type);

// What a REQ or REP offers for the connection.
struct CmOffer {
  std::uint32_t qpn = 0;  // The sender's.
  Psn starting_psn;       // What the sender expects to receive first.
  std::uint8_t responder_resources = 0;
  std::uint8_t initiator_depth = 0;
  std::uint8_t rnr_retry = 0;  // For the receiver's QP.
  // The rest is in a REQ only.
  std::uint64_t service_id = 0;
  std::uint32_t mtu = 0;
  std::uint8_t retry_count = 0;
  std::uint8_t ack_timeout = 0;
};

struct CmMessage {
  CmType type = CmType::kReq;
  std::uint32_t local_id = 0;
  std::uint32_t remote_id = 0;   // 0 in a REQ.
  std::optional<CmOffer> offer;  // Of a REQ or REP, unless the snap length cut it.
  std::uint16_t reject_reason = 0;
  std::optional<std::uint32_t> disconnected_qpn;  // Of a DREQ: its receiver's.
};

// Empty unless the packet is a CM message whose type and IDs were captured.
std::optional<CmMessage> decode_cm(const Packet& packet);
std::string reject_reason_text(std::uint16_t reason);
std::string cm_text(const CmMessage& message);

}  // namespace rocescope::wire
