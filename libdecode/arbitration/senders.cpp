#include "libdecode/arbitration/senders.h"

#include <fmt/core.h>

#include "libdecode/base/text.h"

namespace rocescope::arbitration {
namespace {

// Turns are weighed in batches. A wait that spans two is not tested, so a batch holds many rotations.
constexpr std::size_t kFewestTurns = 1 << 15;
constexpr std::size_t kTurnsPerHalf = 8;

struct Trouble {
  std::uint64_t missed = 0;
  std::uint64_t disturbed = 0;
  bool hears = false;  // The capture holds packets to this host.

  void add(const flow::Lane& lane) {
    const flow::Lane::Incidents& counters = lane.incidents();
    missed += lane.request_gaps().missed() + lane.response_gaps().missed();
    disturbed += counters.retransmitted_packets + counters.naks + counters.rnr_naks + counters.out_of_order;
  }

  std::string text(const Sender& sender) const {
    if (disturbed > 0)
      return "Its connections have NAKs, resends or reordering, which upset the order; see rocescope analyze.";
    if (missed > 0) return fmt::format("The capture missed {}, so turns may be missing.", counted(missed, "packet"));
    if (!hears && sender.is_ecn_capable())
      return "The capture lacks the packets to this host, and with them any CNPs that pace its QPs.";
    return {};
  }
};

}  // namespace

void Senders::add(std::span<const wire::Packet> packets) { tracker_.add(packets); }

Senders::Seat& Senders::seat_of(flow::HalfId id) {
  if (id >= seats_.size()) seats_.resize(id + 1);
  Seat& seat = seats_[id];
  if (seat.sender != nullptr) return seat;
  const flow::Half& half = tracker_.half(id);
  seat.sender = &senders_[half.key.source];
  const bool is_datagram = half.service == wire::Service::kUd;
  QueuePair*& qp = is_datagram ? datagram_qps_[{half.key.source, half.key.source_qp}] : seat.qp;
  if (qp == nullptr) qp = &seat.sender->add_queue_pair({half.key.destination, half.key.dest_qp});
  if (is_datagram) qp->qpn = half.key.source_qp;
  seat.qp = qp;
  return seat;
}

void Senders::pair(const flow::Half& half, const flow::Half& partner) {
  for (const auto& [own, other] : {std::pair(&half, &partner), std::pair(&partner, &half)}) {
    Seat& seat = seat_of(own->id);
    seat.partner = other->id;
    seat.qp->qpn = other->key.dest_qp;
  }
}

void Senders::on_packet(const wire::Packet& packet, const flow::Annotation& annotation) {
  if ((annotation.marks & flow::kDuplicate) != 0) return;
  if ((annotation.marks & flow::kCnp) != 0)
    return senders_[tracker_.half(annotation.half).key.destination].on_congestion(packet.time);

  if (annotation.half >= seats_.size() || seats_[annotation.half].partner == kNoPartner) {
    seat_of(annotation.half);
    const flow::Half& half = tracker_.half(annotation.half);
    if (half.partner != nullptr) pair(half, *half.partner);
  }
  const Seat& seat = seats_[annotation.half];
  const std::size_t before = seat.sender->pending_turns();
  seat.sender->on_sent(*seat.qp, packet, annotation);
  pending_turns_ += seat.sender->pending_turns() - before;
  if (packet.info().is_response() && seat.partner != kNoPartner)
    seats_[seat.partner].sender->on_answer(*seats_[seat.partner].qp, packet, annotation);

  if (pending_turns_ < std::max(kFewestTurns, kTurnsPerHalf * seats_.size())) return;
  for (auto& entry : senders_) entry.second.settle();
  pending_turns_ = 0;
}

std::vector<Group> Senders::finish(std::uint64_t dropped) {
  std::map<wire::Address, Trouble> troubles;
  const flow::Connections connections = tracker_.connections();
  for (const flow::Connection& connection : connections.all) {
    if (connection.halves[0] != nullptr && connection.halves[1] != nullptr)
      pair(*connection.halves[0], *connection.halves[1]);
    for (const flow::Half* half : connection.halves) {
      if (half != nullptr && half->packets > 0) troubles[half->key.destination].hears = true;
    }
    for (const flow::Lane* lane : connection.lanes) {
      if (lane == nullptr) continue;
      for (const wire::Endpoint& end : connection.ends) troubles[end.host].add(*lane);
    }
  }
  std::vector<Group> groups;
  for (auto& [address, sender] : senders_) {
    Trouble& trouble = troubles[address];
    trouble.missed = std::max(trouble.missed, dropped + tracker_.census().beyond_limit);
    if (sender.has_data()) groups.push_back(sender.finish(address.text(), trouble.text(sender)));
  }
  return groups;
}

}  // namespace rocescope::arbitration
