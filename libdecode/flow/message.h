#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "libdecode/flow/position.h"
#include "libdecode/wire/opcode.h"

namespace rocescope::flow {

// One work request, as its packets showed it.
struct Message {
  Position first = 0;
  Position last = 0;  // Of a READ, its last response. Until `complete`, the last position known to belong to it.
  FrameNumber first_frame = 0;
  FrameNumber last_frame = 0;
  Nanoseconds time = 0;  // Of its last packet.
  std::uint64_t address = 0;
  std::uint32_t rkey = 0;    // Of a SEND with invalidate, the key that it invalidates.
  std::uint32_t length = 0;  // As the RETH states it.
  std::uint32_t number = 0;
  std::uint16_t first_payload = 0;
  std::uint16_t reads_ahead = 0;  // READs and atomics that were unanswered when it was sent.
  std::uint8_t opcode = 0;        // Of the first packet seen.
  bool complete = false;
  bool has_key = false;  // address, rkey and length are known.
  bool invalidates = false;
  bool needs_receive = false;
  bool length_contradicted = false;  // Its packets do not add up to `length`.
  bool responses_missing = false;

  const wire::OpcodeInfo& info() const { return wire::opcode_info(opcode); }
};

// The messages that still await their answer, in PSN order.
class MessageQueue {
 public:
  bool empty() const { return head_ == items_.size(); }
  std::size_t size() const { return items_.size() - head_; }
  std::span<const Message> all() const { return std::span(items_).subspan(head_); }
  Message& front() { return items_[head_]; }
  Message& back() { return items_.back(); }

  Message& push_back() { return items_.emplace_back(); }
  Message& insert(Position first) { return *items_.emplace(items_.begin() + after(first)); }
  void pop_front() {
    if (++head_ * 2 < items_.size()) return;
    items_.erase(items_.begin(), items_.begin() + static_cast<std::ptrdiff_t>(head_));
    head_ = 0;
  }

  // The message that holds `position`. One whose end was not seen reaches up to the next.
  const Message* find(Position position) const {
    const std::ptrdiff_t index = after(position);
    if (index == static_cast<std::ptrdiff_t>(head_)) return nullptr;
    const Message& before = items_[static_cast<std::size_t>(index) - 1];
    return position <= before.last || !before.complete ? &before : nullptr;
  }

 private:
  std::ptrdiff_t after(Position position) const {
    return std::ranges::upper_bound(items_.begin() + static_cast<std::ptrdiff_t>(head_), items_.end(), position, {},
                                    &Message::first) -
           items_.begin();
  }

  std::vector<Message> items_;
  std::size_t head_ = 0;
};

}  // namespace rocescope::flow
