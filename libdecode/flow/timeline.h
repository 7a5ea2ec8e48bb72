#pragma once

#include <deque>

#include "libdecode/flow/annotation.h"

namespace rocescope::flow {

// Keeps every packet's annotation, for front ends that show packets. Unlike the tracker, it grows with the capture.
class Timeline final : public Observer {
 public:
  struct Entry {
    wire::Segment segment;
    Annotation annotation;
  };

  void annotate(const wire::Segment& segment, const Annotation& annotation) override;
  void revise(FrameNumber frame, std::uint16_t set, std::uint16_t clear) override;

  const std::deque<Entry>& entries() const { return entries_; }  // In frame order.

 private:
  Entry* find(FrameNumber frame);

  std::deque<Entry> entries_;
};

}  // namespace rocescope::flow
