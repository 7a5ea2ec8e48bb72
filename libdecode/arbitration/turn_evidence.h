#pragma once

#include <span>

#include "libdecode/arbitration/hypothesis.h"
#include "libdecode/arbitration/turn_shares.h"
#include "libdecode/base/time.h"

// For QPs, whose every turn at the port is seen, but not when they had work. Each wait is one observation.
namespace rocescope::arbitration {

// What a QP did between its previous turn and this one.
enum class Wait : std::uint8_t {
  kUnknown,  // It may have had nothing to send.
  kCut,      // It was in the middle of a message, with no sign of a stall.
  kStalled,  // It was in the middle of a message, at its window.
};

inline constexpr Nanoseconds kNotAsked = INT64_MIN;

// Packets of one QP with none of another between them.
struct Turn {
  Nanoseconds start = 0;
  Nanoseconds end = 0;
  Nanoseconds asked = kNotAsked;  // If it starts a READ response: when the request passed the tap.
  std::uint64_t bytes = 0;
  std::uint64_t first_bytes = 0;  // Of its first message, if another follows.
  std::uint32_t packets = 0;
  std::uint32_t since_previous = 0;  // How many turns back this QP's previous one is; 0 for none.
  std::uint32_t lane = 0;
  std::uint32_t messages = 0;  // Whole or in part.
  std::uint16_t largest = 0;   // Packet.
  Wait wait = Wait::kUnknown;
  bool unfinished = false;  // It ended in the middle of a message.
  bool after_ack = false;   // The QP sent one since its previous turn began, and may have queued for that.
  bool paced = false;       // Congestion control may have held it back.
};

struct PortTiming {
  Nanoseconds tick = 1;           // Of the capture's clock.
  Nanoseconds quickest_read = 0;  // From a request to its first response.
};

struct TurnEvidence : Evidence {
  Tally any_order;    // Against: two QPs each waited for the other.
  Tally rotation_up;  // Whether whole messages go round in the order of QPNs.
  Tally rotation_down;
  // Choices that these rivals would not have made.
  std::uint64_t against_any_rotation = 0;
  std::uint64_t against_newest_first = 0;
  std::uint64_t against_shortest_first = 0;
  std::vector<TurnShare> shares;  // By lane.
  bool ids_are_foreign = false;   // The arbiter knows the QPs by other ids, whose order may differ.
};

// Adds what consecutive turns of one sender show. `ids` has the QPN of each turn.
void weigh_turns(std::span<const Turn> turns, std::span<const std::uint32_t> ids, PortTiming timing,
                 TurnEvidence& evidence);
// `names` are by lane.
Judgements judge_turns(TurnEvidence evidence, std::span<const std::string> names);

}  // namespace rocescope::arbitration
