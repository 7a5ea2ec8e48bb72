#pragma once

#include "libdecode/wire/packet.h"
#include "libdecode/wire/source_port.h"

namespace rocescope::wire {

// A frame with more headers than this (tags, tunnels, extension headers) is left undecoded.
inline constexpr int kMostLayers = 32;

struct DecodeOptions {
  std::uint16_t udp_port = kRocePort;  // Taken as RoCEv2, beside 4791.
};

// Opens link and tunnel layers, reads the transport headers and verifies the ICRC of a whole packet.
// Any bytes are safe to pass. The packet borrows the frame's bytes.
void decode(const Frame& frame, const DecodeOptions& options, Packet& packet);

inline Packet decode(const Frame& frame, const DecodeOptions& options = {}) {
  Packet packet;
  decode(frame, options, packet);
  return packet;
}

}  // namespace rocescope::wire
