// SPDX-License-Identifier: GPL-2.0-or-later
#include "plugin/violations.h"

namespace rocescope::plugin {
namespace {

constexpr wire::FrameNumber kSmallCapture = 50'000;

}  // namespace

void Violations::add(const wire::Packet& packet, bool at_once) {
  late_.clear();
  latest_frame_ = packet.frame;
  if (packet.kind != wire::Kind::kRdma && packet.kind != wire::Kind::kMalformed) return;
  if (!checker_) {
    checker_.emplace(options_, [this](const check::Violation& violation) {
      keep(violation);
      if (violation.frame != latest_frame_) late_.push_back(violation);
    });
  }
  if (at_once || packet.frame <= kSmallCapture) {
    checker_->add_at_once(packet);
  } else {
    checker_->add(packet);
  }
}

void Violations::catch_up() {
  if (checker_) checker_->catch_up();
}

void Violations::finish() {
  if (!checker_) return;
  const std::size_t told = found_.size();
  const check::Findings findings = checker_->finish();
  checker_.reset();
  found_.resize(settled_);
  for (const check::Violation& violation : findings.violations) keep(violation);
  settled_ = found_.size();
  untold_ += settled_ - told;
}

void Violations::keep(const check::Violation& violation) {
  found_.insert(std::ranges::upper_bound(found_, violation.frame, {}, &check::Violation::frame), violation);
}

}  // namespace rocescope::plugin
