#pragma once

#include <cstdint>

#include "libdecode/wire/frame.h"
#include "libdecode/wire/psn.h"

namespace rocescope::flow {

using wire::FrameNumber;

// A PSN unwrapped onto a line. Its low 24 bits are the PSN.
using Position = std::int64_t;

constexpr wire::Psn psn_at(Position position) { return wire::Psn(static_cast<std::uint32_t>(position)); }
// The position of `psn` that lies nearest to `anchor`.
constexpr Position unwrap(wire::Psn psn, Position anchor) { return anchor + psn_at(anchor).distance_to(psn); }

// Where in a capture something happened. Frame 0 means that it did not.
struct Stamp {
  FrameNumber frame = 0;
  Nanoseconds time = 0;

  explicit operator bool() const { return frame != 0; }
};

}  // namespace rocescope::flow
