#pragma once

#include <memory>
#include <vector>

#include "libdecode/capture/frame_source.h"
#include "libdecode/wire/decode.h"

namespace rocescope::taps {

// A first estimate of how one tap's clock relates to the others'.
struct RoughClock {
  Nanoseconds offset = 0;  // This tap's time minus the common time.
  Nanoseconds start = 0;   // Its first frame, on its own clock.
  std::size_t group = 0;   // Taps have the same group if shared packets link their clocks.
};

// Reads the taps side by side until enough shared packets are found, of any protocol. Damage ends a tap quietly.
std::vector<RoughClock> survey(std::vector<std::unique_ptr<capture::FrameSource>> sources,
                               const wire::DecodeOptions& options);

}  // namespace rocescope::taps
