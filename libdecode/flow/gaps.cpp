#include "libdecode/flow/gaps.h"

#include <algorithm>

#include "libdecode/flow/quality.h"

namespace rocescope::flow {

std::span<const Gap> Gaps::beyond(Position position) const {
  return {std::ranges::upper_bound(gaps_, position, {}, &Gap::to), gaps_.end()};
}

const Gap* Gaps::find(Position position) const { return first_within(position, position + 1); }

const Gap* Gaps::first_within(Position from, Position to) const {
  const std::span<const Gap> rest = beyond(from);
  return !rest.empty() && rest.front().from < to ? rest.data() : nullptr;
}

bool Gaps::may_have_dropped(Position position, Nanoseconds time) const {
  return dropped_ > 0 && position < dropped_to_ && time - dropped_time_ < kLatestArrival;
}

void Gaps::add(const Gap& gap) {
  if (gap.from >= gap.to) return;
  if (gaps_.empty() || gaps_.back().to <= gap.from) {
    gaps_.push_back(gap);
  } else if (first_within(gap.from, gap.to) == nullptr) {
    gaps_.insert(std::ranges::upper_bound(gaps_, gap.from, {}, &Gap::to), gap);
  }
  trim(gap.time);
}

std::optional<Gap> Gaps::fill(Position position, Position span, bool mid_message) {
  const auto gap = std::ranges::upper_bound(gaps_, position, {}, &Gap::to);
  if (gap == gaps_.end() || gap->from > position) return std::nullopt;
  const Gap whole = *gap;
  Gap before = whole;
  before.to = position;
  before.mid_message = mid_message;
  gap->from = position + span;
  if (before.from == before.to) {
    if (gap->from >= gap->to) gaps_.erase(gap);
  } else if (gap->from >= gap->to) {
    *gap = before;
  } else {
    gaps_.insert(gap, before);
    trim(whole.time);
  }
  return whole;
}

void Gaps::fill_dropped() { missed_earlier_ = std::min(missed_earlier_, --dropped_); }

void Gaps::mark_lost_from(Position position) {
  for (Gap& gap : std::span(gaps_).last(beyond(position).size())) gap.lost = true;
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

// Many at a time, so that each gap is moved only a few times.
void Gaps::trim(Nanoseconds now) {
  if (gaps_.size() < trim_at_) return;
  auto kept = gaps_.begin();
  for (std::size_t left = gaps_.size(); left > kLeastKept; --left, ++kept) {
    if (left <= kMostKept / 2 && now - kept->time < kLatestArrival) break;
    const auto size = static_cast<std::uint64_t>(kept->to - kept->from);
    dropped_ += size;
    dropped_to_ = std::max(dropped_to_, kept->to);
    dropped_time_ = std::max(dropped_time_, kept->time);
    if (kept->lost) continue;
    missed_earlier_ += size;
    if (first_missed_frame_ == 0) first_missed_frame_ = kept->frame;
  }

  gaps_.erase(gaps_.begin(), kept);
  trim_at_ = 2 * gaps_.size();
}

}  // namespace rocescope::flow
