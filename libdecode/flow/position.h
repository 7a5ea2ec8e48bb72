#pragma once

#include <cstdint>

#include "libdecode/wire/packet.h"

namespace rocescope::flow {

using wire::FrameNumber;

// A PSN unwrapped onto a line. Its low 24 bits are the PSN.
using Position = std::int64_t;

constexpr wire::Psn psn_at(Position position) { return wire::Psn(static_cast<std::uint32_t>(position)); }
// The position of `psn` that lies nearest to `anchor`.
constexpr Position unwrap(wire::Psn psn, Position anchor) { return anchor + psn_at(anchor).distance_to(psn); }

// No requester has this many PSNs outstanding, and no capture gap worth bridging is this long.
inline constexpr Position kFar = 1 << 20;

// An `mtu` of 0 is unknown. The largest then gives the fewest PSNs that a READ can take.
constexpr std::uint32_t or_largest(std::uint32_t mtu) { return mtu != 0 ? mtu : wire::kLargestMtu; }
// The PSNs that a request takes: one or, for a READ, one for each response.
template <typename Request>
Position span_at(const Request& request, std::uint32_t mtu) {
  return request.info().operation == wire::Operation::kRead ? wire::packets_for(request.dma_length, or_largest(mtu))
                                                            : 1;
}
// Every packet of a message but the last is full.
inline bool shows_mtu(const wire::Segment& segment) {
  return !segment.info().ends_message() && wire::is_mtu(segment.payload_length);
}
constexpr bool msn_goes_back(std::uint32_t from, std::uint32_t to) {
  return !wire::Psn(from).at_or_before(wire::Psn(to));
}

// Where in a capture something happened. Frame 0 means that it did not.
struct Stamp {
  FrameNumber frame = 0;
  Nanoseconds time = 0;

  explicit operator bool() const { return frame != 0; }
};

}  // namespace rocescope::flow
