#pragma once

#include "libdecode/flow/position.h"
#include "libdecode/wire/opcode.h"

namespace rocescope::flow {

// One work request, as its packets showed it.
struct Message {
  Position first = 0;
  Position last = 0;  // Of a READ, its last response. Until `complete`, the last position known to belong to it.
  FrameNumber first_frame = 0;
  FrameNumber last_frame = 0;
  Nanoseconds time = 0;  // Of its last packet.
  std::uint64_t address = 0;
  std::uint32_t rkey = 0;    // Of a SEND with invalidate, the key that it invalidates.
  std::uint32_t length = 0;  // As the RETH states it.
  std::uint32_t number = 0;
  std::uint16_t first_payload = 0;
  std::uint16_t reads_ahead = 0;  // READs and atomics that were unanswered when it was sent.
  std::uint8_t opcode = 0;        // Of the first packet seen.
  bool complete = false;
  bool has_key = false;  // address, rkey and length are known.
  bool invalidates = false;
  bool needs_receive = false;
  bool length_contradicted = false;  // Its packets do not add up to `length`.
  bool responses_missing = false;
  bool wants_answer = false;  // Its last packet asked for an ACK, or it is a READ or an atomic.

  const wire::OpcodeInfo& info() const { return wire::opcode_info(opcode); }
};

}  // namespace rocescope::flow
