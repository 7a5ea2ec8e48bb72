#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "libdecode/flow/position.h"

namespace rocescope::check {

// Messages that ended, counted from where the capture last had a gap.
struct MessageCount {
  std::uint32_t all = 0;
  std::uint32_t writes = 0;
};

// An MSN is an unknown base plus the messages completed: at least those up to the response's PSN, and at most those
// sent. Each response narrows the base, and one that leaves no possible base is wrong. Some devices leave WRITEs out
// of the count, so both ways are followed until one is ruled out.
class MsnCheck {
 public:
  struct Range {
    wire::Psn least;
    wire::Psn most;
  };

  void allow(bool counting_writes, bool leaving_out_writes) {
    ways_[0].possible = counting_writes;
    ways_[1].possible = leaving_out_writes;
  }
  void forget() { ways_[0].known = ways_[1].known = false; }
  void start_at_zero() {
    for (Way& way : ways_) way = {0, 0, true, way.possible};
  }

  // Empty if the MSN fits. Otherwise what would have, and the check starts afresh.
  std::optional<Range> observe(std::uint32_t msn, MessageCount least, MessageCount most) {
    std::array<Way, 2> narrowed = ways_;
    for (std::size_t index = 0; index < narrowed.size(); ++index) {
      Way& way = narrowed[index];
      const std::int64_t value = flow::unwrap(wire::Psn(msn), way.low + counted(least, index));
      const std::int64_t low = value - counted(most, index);
      const std::int64_t high = value - counted(least, index);
      way.low = way.known ? std::max(way.low, low) : low;
      way.high = way.known ? std::min(way.high, high) : high;
      way.known = true;
      way.possible = way.possible && way.low <= way.high;
    }
    if (narrowed[0].possible || narrowed[1].possible) {
      ways_ = narrowed;
      return std::nullopt;
    }
    const std::size_t index = ways_[0].possible ? 0 : 1;
    forget();
    return Range{flow::psn_at(ways_[index].low + counted(least, index)),
                 flow::psn_at(ways_[index].high + counted(most, index))};
  }

  bool is_too_low(std::uint32_t msn, MessageCount least) const {
    const auto rules_out = [&](std::size_t index) {
      const Way& way = ways_[index];
      return !way.possible ||
             (way.known && flow::psn_at(way.low + counted(least, index)).distance_to(wire::Psn(msn)) < 0);
    };
    return rules_out(0) && rules_out(1);
  }

 private:
  struct Way {
    std::int64_t low = 0;
    std::int64_t high = 0;
    bool known = false;
    bool possible = true;
  };

  static std::int64_t counted(MessageCount count, std::size_t way) { return count.all - (way == 0 ? 0 : count.writes); }

  std::array<Way, 2> ways_;
};

}  // namespace rocescope::check
