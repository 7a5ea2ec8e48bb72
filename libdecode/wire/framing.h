#pragma once

#include "libdecode/base/bytes.h"

// Where an Ethernet frame starts and ends, when no header says so.
namespace rocescope::wire {

inline constexpr std::size_t kFcsSize = 4;

// Whether an Ethernet header at `offset` names a protocol that matters here, and the bytes behind it agree.
bool looks_like_ethernet(Bytes bytes, std::size_t offset);

// Whether the last four bytes are the FCS of all the others, or of the inner frame that starts at `inner_offset`.
bool ends_in_fcs(Bytes bytes, std::size_t inner_offset);

// Whether a mirror cut the frame inside its ICRC, which is at `icrc_offset`, and appended a new FCS there.
bool fcs_replaces_icrc(Bytes bytes, std::size_t inner_offset, std::size_t icrc_offset, std::uint32_t right_icrc);

}  // namespace rocescope::wire
