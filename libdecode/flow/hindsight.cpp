#include "libdecode/flow/hindsight.h"

#include <algorithm>

#include "libdecode/flow/wire_order.h"

namespace rocescope::flow {
namespace {

void follow(Lane& lane, std::span<const wire::Segment> segments, const Hindsight::Parties& parties) {
  for (const wire::Segment& segment : segments) {
    const bool is_request = segment.info().is_request();
    Lane::Step step = Lane::Step::of(segment, is_request ? parties.requester : parties.responder, parties.observer,
                                     *parties.quality, parties.timeout);
    lane.follow(step, is_request);
    if (parties.observer != nullptr) parties.observer->annotate(segment, step.annotation);
  }
}

bool is_as_in_file(std::span<const wire::Segment> segments) {
  return std::ranges::is_sorted(segments, {}, &wire::Segment::frame);
}

}  // namespace

std::unique_ptr<Lane> Hindsight::replay(const Parties& parties) const {
  auto lane = settled_ ? std::make_unique<Lane>(*settled_) : std::make_unique<Lane>();
  follow(*lane, in_wire_order(recent_, *parties.quality), parties);
  if (!lane->has_requests() && lane->traffic().responses == 0) lane.reset();
  return lane;
}

bool Hindsight::changes_order(const Quality& quality) const { return !is_as_in_file(in_wire_order(recent_, quality)); }

bool Hindsight::holds_trouble(const Lane& lane) const {
  return !recent_.empty() && std::max(lane.last_prompt_frame(), lane.last_resent_frame()) >= recent_.front().frame;
}

void Hindsight::settle_older(const Parties& parties, Lane& lane) {
  const std::vector<wire::Segment> ordered = in_wire_order(recent_, *parties.quality);
  const std::span older = std::span(ordered).first(ordered.size() / 2);
  const std::span newer = std::span(ordered).subspan(older.size());
  const bool is_reordered = !is_as_in_file(ordered);

  Parties silent = parties;
  silent.observer = nullptr;
  follow(settled_ ? *settled_ : settled_.emplace(), older, is_reordered ? parties : silent);
  if (is_reordered) {
    lane = *settled_;
    follow(lane, newer, parties);
  }
  recent_.assign(newer.begin(), newer.end());
  std::ranges::sort(recent_, {}, &wire::Segment::frame);
}

}  // namespace rocescope::flow
