// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "libdecode/replay/checker.h"

namespace rocescope::plugin {

// Runs the checker and keeps what it finds, by frame.
class Violations {
 public:
  explicit Violations(replay::CheckOptions options) : options_(std::move(options)) {}

  // Unless `at_once`, a packet of a large capture may wait for others. Wireshark's work between two packets pushes the
  // checker's state out of the processor's caches, so a batch costs a fraction.
  void add(const wire::Packet& packet, bool at_once);
  // Packets that follow are checked as a capture that starts there.
  void finish();
  std::span<const replay::Violation> on(wire::FrameNumber frame) const;

 private:
  void check_waiting();
  void keep(const replay::Violation& violation);

  replay::CheckOptions options_;
  std::optional<replay::Checker> checker_;
  std::vector<wire::Packet> waiting_;
  std::vector<std::uint8_t> waiting_bytes_;
  std::vector<replay::Violation> found_;
  std::size_t settled_ = 0;  // How many of them are from checks that have ended.
};

}  // namespace rocescope::plugin
