#pragma once

#include <algorithm>

#include "libdecode/wire/packet.h"

namespace rocescope::flow {

// What the snap length, or a mirror that cuts frames, kept from the analysis.
struct Cuts {
  std::uint64_t syndromes = 0;  // Acknowledgements without their AETH: each may be a NAK.
  wire::FrameNumber first_syndrome = 0;
  std::uint64_t outer_headers = 0;  // Frames that end before they show what they carry.
  std::uint16_t deepest_bth = 0;    // Its offset, among the packets that were cut.

  // Takes any packet that lacks its extension headers.
  void note(const wire::Packet& packet) {
    if (packet.outer_headers_cut) ++outer_headers;
    if (packet.kind != wire::Kind::kRdma && packet.kind != wire::Kind::kCutShort) return;
    deepest_bth = std::max(deepest_bth, packet.upper_offset);
    if (packet.info().operation == wire::Operation::kAck && syndromes++ == 0) first_syndrome = packet.frame;
  }
};

}  // namespace rocescope::flow
