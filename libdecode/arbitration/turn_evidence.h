#pragma once

#include <span>

#include "libdecode/arbitration/hypothesis.h"
#include "libdecode/wire/time.h"

// For QPs, whose every turn at the port is seen, but not when they had work. Each wait is one observation.
namespace rocescope::arbitration {

// What a QP did between its previous turn and this one.
enum class Wait : std::uint8_t {
  kUnknown,  // It may have had nothing to send.
  kCut,      // It was in the middle of a message, with no sign of a stall.
  kStalled,  // It was in the middle of a message, at its window.
};

inline constexpr wire::Nanoseconds kNotAsked = INT64_MIN;

// Packets of one QP with none of another between them.
struct Turn {
  wire::Nanoseconds start = 0;
  wire::Nanoseconds end = 0;
  wire::Nanoseconds asked = kNotAsked;  // If it starts a READ response: when the request passed the tap.
  std::uint64_t bytes = 0;
  std::uint32_t packets = 0;
  std::uint32_t since_previous = 0;  // How many turns back this QP's previous one is; 0 for none.
  std::uint32_t lane = 0;
  std::uint16_t largest = 0;  // Packet.
  Wait wait = Wait::kUnknown;
  bool several_messages = false;
  bool paced = false;  // Congestion control may have held it back.
};

struct PortTiming {
  wire::Nanoseconds tick = 1;           // Of the capture's clock.
  wire::Nanoseconds quickest_read = 0;  // From a request to its first response.
};

// Adds what consecutive turns of one sender show. `ids` has the QPN of each turn.
void weigh_turns(std::span<const Turn> turns, std::span<const std::uint32_t> ids, PortTiming timing,
                 Evidence& evidence);
Judgements judge_turns(const Evidence& evidence);

}  // namespace rocescope::arbitration
