// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "libdecode/wire/frame.h"

namespace rocescope::plugin {

// Wireshark gives the number of a frame that a read filter drops to the next frame too. The analysis must see both,
// so it counts frames as the file does.
class FrameNumbers {
 public:
  // For each frame of the first pass. Returns its number in the file.
  wire::FrameNumber add(std::uint32_t shown) {
    if (shown == last_) {
      if (drops_.back().shown != shown) drops_.push_back({shown, drops_.back().total});
      ++drops_.back().total;
    }
    last_ = shown;
    return shown + drops_.back().total;
  }

  wire::FrameNumber in_file(std::uint32_t shown) const {
    return shown + std::ranges::upper_bound(drops_, shown, {}, &Drops::shown)[-1].total;
  }

  // 0 for a frame that was dropped.
  std::uint32_t shown(wire::FrameNumber frame) const {
    const auto after =
        std::ranges::upper_bound(drops_, frame, {}, [](const Drops& each) { return each.shown + each.total; });
    const auto number = static_cast<std::uint32_t>(frame - after[-1].total);
    return in_file(number) == frame ? number : 0;
  }

 private:
  struct Drops {
    std::uint32_t shown;
    std::uint64_t total;  // Up to the frame that kept this number.
  };
  std::vector<Drops> drops_{{0, 0}};
  std::uint32_t last_ = 0;
};

}  // namespace rocescope::plugin
