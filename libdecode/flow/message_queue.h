#pragma once

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <span>

#include "libdecode/base/prefetch.h"
#include "libdecode/flow/message.h"

namespace rocescope::flow {

// The messages that still await their answer, in PSN order.
class MessageQueue {  // NOLINT(bugprone-exception-escape): moves do not throw.
 public:
  bool empty() const { return head_ == items_.size(); }
  std::size_t size() const { return items_.size() - head_; }
  std::span<const Message> all() const { return {items_.data() + head_, size()}; }
  Message& front() { return items_[head_]; }
  Message& back() { return items_.back(); }

  // A response touches the oldest message, and a request the newest or the next. This is the end of the first.
  const void* place_for(bool response) const {
    return items_.data() + std::min(response ? head_ + 1 : SIZE_MAX, items_.size());
  }
  static void prefetch(const void* place) { rocescope::prefetch(place, 3, -std::ptrdiff_t{sizeof(Message)}); }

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

  std::size_t head_ = 0;
  boost::container::small_vector<Message, 1> items_;
};

}  // namespace rocescope::flow
