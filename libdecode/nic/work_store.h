#pragma once

#include <vector>

#include "libdecode/nic/types.h"

namespace rocescope::nic {

// A work request that has its PSNs.
struct Work {
  WorkRequest request;
  Position first = 0;
  Position end = 0;
};

// One QP's outstanding work. Completion (modify, delete) and the retry fetch share a channel, whose commands take
// effect in order: a fetch can never return work that an earlier command completed. Starting a READ's response and
// continuing it have a channel each, and wait for nothing.
class WorkStore {
 public:
  void reset(Position start);
  void add(const WorkRequest& request, std::uint32_t psns);
  Position end() const { return end_; }
  const Fifo<Work>& all() const { return work_; }
  const Work* find(Position position) const;

  // The completion channel. Everything before `position` is done.
  void modify(Position position) { commands_.push_back({position, false}); }
  void erase(Position end) { commands_.push_back({end, true}); }
  Position fetch_for_retry();
  void settle();

  // The READ channels: where in local memory the response's next bytes go.
  std::uint64_t start_read(const Work& work, std::uint64_t offset, std::uint32_t length);
  std::uint64_t continue_read(std::uint32_t length);

 private:
  struct Command {
    Position position;
    bool erase;
  };

  Fifo<Work> work_;
  std::vector<Command> commands_;
  Position end_ = 0;
  Position done_ = 0;
  std::uint64_t read_address_ = 0;
};

}  // namespace rocescope::nic
