#include "libdecode/flow/timeline.h"

#include <algorithm>

namespace rocescope::flow {

Timeline::Entry* Timeline::find(FrameNumber frame) {
  if (entries_.empty() || entries_.back().segment.frame < frame) return nullptr;
  const auto entry =
      std::ranges::lower_bound(entries_, frame, {}, [](const Entry& each) { return each.segment.frame; });
  return entry->segment.frame == frame ? &*entry : nullptr;
}

void Timeline::annotate(const wire::Segment& segment, const Annotation& annotation) {
  if (Entry* entry = find(segment.frame)) {
    entry->annotation = annotation;
  } else {
    entries_.push_back({segment, annotation});
  }
}

void Timeline::revise(FrameNumber frame, std::uint16_t set, std::uint16_t clear) {
  if (Entry* entry = find(frame))
    entry->annotation.marks = static_cast<std::uint16_t>((entry->annotation.marks | set) & ~clear);
}

}  // namespace rocescope::flow
