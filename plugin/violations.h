// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "libdecode/check/background_checker.h"

namespace rocescope::plugin {

// Runs the checker and keeps what it finds, by frame.
class Violations {
 public:
  explicit Violations(check::CheckOptions options) : options_(std::move(options)) {}

  // For every frame. Unless `at_once`, a packet of a large capture is checked later.
  void add(const wire::Packet& packet, bool at_once);
  void catch_up();
  // Packets that follow are checked as a capture that starts there.
  void finish();

  std::span<const check::Violation> on(wire::FrameNumber frame) const {
    return std::ranges::equal_range(found_, frame, {}, &check::Violation::frame);
  }
  // Those that the latest frame brought to light in frames before it.
  std::span<const check::Violation> late() const { return late_; }
  std::size_t untold() const { return untold_; }  // How many only finish() brought to light.

 private:
  void keep(const check::Violation& violation);

  std::vector<check::Violation> found_;
  std::vector<check::Violation> late_;
  wire::FrameNumber latest_frame_ = 0;
  std::size_t untold_ = 0;
  std::size_t settled_ = 0;  // How many of found_ are from checks that have ended.
  std::optional<check::BackgroundChecker> checker_;
  check::CheckOptions options_;
};

}  // namespace rocescope::plugin
