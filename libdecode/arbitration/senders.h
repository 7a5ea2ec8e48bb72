#pragma once

#include <map>

#include "libdecode/arbitration/sender.h"
#include "libdecode/flow/tracker.h"

namespace rocescope::arbitration {

// Sorts a capture's packets by sender and QP.
class Senders final : flow::Observer {
 public:
  explicit Senders(const site::Context* context = nullptr, std::uint16_t roce_port = wire::kRocePort)
      : tracker_(context, this, roce_port) {}

  void add(std::span<const wire::Packet> packets);
  // A group for each host that sent data. `dropped` is what the capture tool says it lost.
  std::vector<Group> finish(std::uint64_t dropped = 0);

 private:
  struct Seat {
    Sender* sender = nullptr;
    QueuePair* qp = nullptr;
    flow::HalfId partner = kNoPartner;
  };
  static constexpr flow::HalfId kNoPartner = UINT32_MAX;

  void on_packet(const wire::Packet& packet, const flow::Annotation& annotation) override;
  Seat& seat_of(flow::HalfId id);
  void pair(const flow::Half& half, const flow::Half& partner);

  flow::Tracker tracker_;
  std::map<wire::Address, Sender> senders_;
  std::vector<Seat> seats_;                                                     // By half.
  std::map<std::pair<wire::Address, std::uint32_t>, QueuePair*> datagram_qps_;  // One has a half for each peer.
  std::size_t pending_turns_ = 0;
};

}  // namespace rocescope::arbitration
