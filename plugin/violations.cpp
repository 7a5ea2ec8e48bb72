// SPDX-License-Identifier: GPL-2.0-or-later
#include "plugin/violations.h"

#include <algorithm>

namespace rocescope::plugin {
namespace {

constexpr wire::FrameNumber kSmallCapture = 50'000;
constexpr std::size_t kBatchPackets = 1 << 13;
constexpr std::size_t kBatchBytes = 2 << 20;

}  // namespace

void Violations::add(const wire::Packet& packet, bool at_once) {
  if (packet.kind != wire::Kind::kRdma && packet.kind != wire::Kind::kMalformed) return;
  if (!checker_) checker_.emplace(options_, [this](const replay::Violation& violation) { keep(violation); });
  at_once = at_once || packet.frame <= kSmallCapture || packet.bytes.size() > kBatchBytes;
  if (at_once || waiting_.size() == kBatchPackets || waiting_bytes_.size() + packet.bytes.size() > kBatchBytes)
    check_waiting();
  if (at_once) return checker_->add(packet);
  waiting_bytes_.reserve(kBatchBytes);  // So the waiting packets' bytes never move.
  waiting_bytes_.insert(waiting_bytes_.end(), packet.bytes.begin(), packet.bytes.end());
  waiting_.emplace_back(packet).bytes = wire::Bytes(waiting_bytes_).last(packet.bytes.size());
}

void Violations::check_waiting() {
  checker_->add(waiting_);
  waiting_.clear();
  waiting_bytes_.clear();
}

void Violations::finish() {
  if (!checker_) return;
  check_waiting();
  const replay::Findings findings = checker_->finish();
  checker_.reset();
  found_.resize(settled_);
  for (const replay::Violation& violation : findings.violations) keep(violation);
  settled_ = found_.size();
}

void Violations::keep(const replay::Violation& violation) {
  found_.insert(std::ranges::upper_bound(found_, violation.frame, {}, &replay::Violation::frame), violation);
}

std::span<const replay::Violation> Violations::on(wire::FrameNumber frame) const {
  return std::ranges::equal_range(found_, frame, {}, &replay::Violation::frame);
}

}  // namespace rocescope::plugin
