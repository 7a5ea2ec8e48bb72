#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

// Whether one QP is favoured or starved, which a count over all waits would drown.
namespace rocescope::arbitration {

struct TurnShare {
  // Turns that ran out while the QP had more to send and a rival was waiting.
  double turns = 0;
  double packets = 0;
  double packet_squares = 0;
  double bytes = 0;

  std::uint64_t waits = 0;
  std::uint64_t lapped = 0;  // Its waits in which another QP had two turns.
  std::uint64_t laps = 0;    // Others' waits in which it had two.

  bool misses_rounds() const { return 100 * lapped > waits; }
};

// A sentence that names the QPs whose turns differ from the others'; empty if none do. Both are by lane.
std::string unequal_turns(std::span<const TurnShare> shares, std::span<const std::string> names);

}  // namespace rocescope::arbitration
