#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "libdecode/wire/packet.h"

namespace rocescope::wire {

// `covered` runs from the IP header, GRH or LRH through the pad, and holds the whole BTH at `bth_offset`.
// The result is stored least significant byte first.
std::uint32_t compute_icrc(Bytes covered, std::size_t bth_offset, Network network);

struct IcrcValues {
  std::uint32_t stored;
  std::uint32_t computed;
};
// Empty if the packet's ICRC was not captured.
std::optional<IcrcValues> icrc_values(const Packet& packet);

// The common implementation mistake that produces this packet's wrong ICRC; empty if none does.
std::string icrc_mistake(const Packet& packet);

}  // namespace rocescope::wire
