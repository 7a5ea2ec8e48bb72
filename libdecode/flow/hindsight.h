#pragma once

#include <memory>
#include <vector>

#include "libdecode/flow/lane.h"

namespace rocescope::flow {

// A lane follows packets as the file gives them. Where that may not be the order at the tap, this keeps the lane as
// it stood some packets ago, and those packets, so that they can be followed again in their true order.
class Hindsight {
 public:
  // What following a packet takes, beside the packet.
  struct Parties {
    HalfId requester = 0;
    HalfId responder = 0;
    std::uint8_t timeout = 0;
    Observer* observer = nullptr;
    const Quality* quality = nullptr;
  };

  explicit Hindsight(const Lane* start) {
    if (start != nullptr) settled_.emplace(*start);
  }

  void add(const wire::Segment& segment) { recent_.push_back(segment); }
  std::size_t size() const { return recent_.size(); }

  // The lane after all packets in their true order; null if it has had none.
  std::unique_ptr<Lane> replay(const Parties& parties) const;
  // Whether that lane may differ from one that followed the file.
  bool changes_order(const Quality& quality) const;
  // Whether `lane` saw a NAK or a resend among the packets.
  bool holds_trouble(const Lane& lane) const;
  // Lets go of the older half of the packets. If their order mattered, `lane` is corrected.
  void settle_older(const Parties& parties, Lane& lane);

 private:
  Boxed<Lane> settled_;
  std::vector<wire::Segment> recent_;  // As in the file.
};

}  // namespace rocescope::flow
