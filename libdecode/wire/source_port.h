#pragma once

#include <cstdint>

namespace rocescope::wire {

inline constexpr std::uint16_t kRocePort = 4791;
inline constexpr std::uint16_t kLowestSourcePort = 0xC000;

// The UDP source port that Linux drivers give both directions of a connection without a flow label.
constexpr std::uint16_t source_port_for(std::uint32_t qpn, std::uint32_t peer_qpn) {
  std::uint64_t label = std::uint64_t{qpn} * peer_qpn;
  label ^= label >> 20;
  label ^= label >> 40;
  label &= 0xFFFFF;
  return static_cast<std::uint16_t>(kLowestSourcePort | ((label & 0x3FFF) ^ (label >> 14)));
}

}  // namespace rocescope::wire
