#include "libdecode/flow/gaps.h"

#include <algorithm>

namespace rocescope::flow {

const Gap* Gaps::find(Position position) const { return first_within(position, position + 1); }

const Gap* Gaps::first_within(Position from, Position to) const {
  const auto gap = std::ranges::upper_bound(gaps_, from, {}, &Gap::to);
  return gap != gaps_.end() && gap->from < to ? &*gap : nullptr;
}

void Gaps::add(Position from, Position to, FrameNumber frame) {
  if (from >= to || first_within(from, to) != nullptr) return;
  gaps_.insert(std::ranges::upper_bound(gaps_, from, {}, &Gap::to), Gap{from, to, frame});
  trim();
}

bool Gaps::fill(Position position, Position span) {
  const auto gap = std::ranges::upper_bound(gaps_, position, {}, &Gap::to);
  if (gap == gaps_.end() || gap->from > position) return false;
  Gap before = *gap;
  before.to = position;
  gap->from = position + span;
  const auto place = gap->from >= gap->to ? gaps_.erase(gap) : gap;
  if (before.from < before.to) {
    gaps_.insert(place, before);
    trim();
  }
  return true;
}

void Gaps::mark_lost_from(Position position) {
  for (Gap& gap : gaps_) gap.lost = gap.lost || gap.to > position;
}

std::uint64_t Gaps::missed() const {
  std::uint64_t count = missed_earlier_;
  for (const Gap& gap : gaps_) count += gap.lost ? 0 : static_cast<std::uint64_t>(gap.to - gap.from);
  return count;
}

FrameNumber Gaps::first_missed_frame() const {
  if (first_missed_frame_ != 0) return first_missed_frame_;
  const auto gap = std::ranges::find(gaps_, false, &Gap::lost);
  return gap == gaps_.end() ? 0 : gap->frame;
}

void Gaps::trim() {
  if (gaps_.size() <= kMostKept) return;
  const Gap& oldest = gaps_.front();
  if (!oldest.lost) {
    missed_earlier_ += static_cast<std::uint64_t>(oldest.to - oldest.from);
    if (first_missed_frame_ == 0) first_missed_frame_ = oldest.frame;
  }
  gaps_.erase(gaps_.begin());
}

}  // namespace rocescope::flow
