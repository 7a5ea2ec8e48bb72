#include "libdecode/nic/work_store.h"

#include <algorithm>
#include <utility>

namespace rocescope::nic {

void WorkStore::reset(Position start) {
  work_.clear();
  commands_.clear();
  end_ = done_ = start;
}

void WorkStore::add(const WorkRequest& request, std::uint32_t psns) {
  work_.push_back({request, end_, end_ + psns});
  end_ += psns;
}

const Work* WorkStore::find(Position position) const {
  if (work_.empty() || position < work_.front().first || position >= end_) return nullptr;
  if (position < work_.front().end) return &work_.front();
  if (position >= work_.back().first) return &work_.back();
  return &*std::partition_point(work_.begin(), work_.end(), [&](const Work& each) { return each.end <= position; });
}

Position WorkStore::fetch_for_retry() {
  settle();
  return done_;
}

void WorkStore::settle() {
  for (const Command& command : commands_) {
    done_ = command.position;
    while (command.erase && !work_.empty() && work_.front().end <= done_) work_.pop_front();
  }
  commands_.clear();
}

std::uint64_t WorkStore::start_read(const Work& work, std::uint64_t offset, std::uint32_t length) {
  read_address_ = work.request.local_address + offset;
  return continue_read(length);
}

std::uint64_t WorkStore::continue_read(std::uint32_t length) {
  return std::exchange(read_address_, read_address_ + length);
}

}  // namespace rocescope::nic
