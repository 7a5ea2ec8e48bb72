#pragma once

#include "libdecode/wire/packet.h"
#include "libdecode/wire/source_port.h"

namespace rocescope::wire {

// A frame with more headers than this (tags, tunnels, extension headers) is left undecoded.
inline constexpr int kMostLayers = 32;

struct DecodeOptions {
  std::uint16_t udp_port = kRocePort;  // Taken as RoCEv2, beside 4791.
};

// What an ERF record holds, by its type byte.
constexpr std::optional<LinkType> link_inside_erf(std::uint8_t type_byte) {
  const int type = type_byte & 0x7F;
  if (type == 21) return LinkType::kInfiniBand;
  if (type == 2 || type == 11 || type == 16 || type == 20) return LinkType::kEthernet;
  return std::nullopt;
}

// Opens link and tunnel layers, reads the transport headers and verifies the ICRC of a whole packet.
// Any bytes are safe to pass. The packet borrows the frame's bytes.
void decode(const Frame& frame, const DecodeOptions& options, Packet& packet);

inline Packet decode(const Frame& frame, const DecodeOptions& options = {}) {
  Packet packet;
  decode(frame, options, packet);
  return packet;
}

}  // namespace rocescope::wire
