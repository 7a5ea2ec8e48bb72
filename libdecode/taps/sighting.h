#pragma once

#include <functional>

#include "libdecode/wire/frame.h"

namespace rocescope::taps {

using wire::FrameNumber;

inline constexpr std::size_t kMostTaps = 8;
using TapSet = std::uint8_t;  // Bit n is tap n.
constexpr TapSet only(std::size_t tap) { return static_cast<TapSet>(1U << tap); }

// A frame at a tap.
struct Sighting {
  std::size_t tap = 0;
  FrameNumber frame = 0;
};

// Called for each packet that only some taps saw.
using AbsenceCallback = std::function<void(Sighting sighting, TapSet seen_at)>;

}  // namespace rocescope::taps
