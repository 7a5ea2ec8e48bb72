#include "libdecode/diagnose/run/connection_frames.h"

#include <algorithm>

#include "libdecode/taps/routes.h"
#include "libdecode/wire/aeth.h"
#include "libdecode/wire/cm.h"

namespace rocescope::diagnose {
namespace {

// The hosts are the same, and so is every QP number that both know, of which there is at least one.
bool same_ends(const std::array<wire::Endpoint, 2>& a, const wire::Endpoint& first, const wire::Endpoint& second) {
  const auto agrees = [](const wire::Endpoint& x, const wire::Endpoint& y) {
    return x.host == y.host && (!x.qpn || !y.qpn || x.qpn == y.qpn);
  };
  return agrees(a[0], first) && agrees(a[1], second) && ((a[0].qpn && first.qpn) || (a[1].qpn && second.qpn));
}

taps::Route route_of(const CaptureReport& report, const wire::Address& from, const wire::Address& to) {
  for (const RouteReport& known : report.routes) {
    if (std::minmax(known.from, known.to) == std::minmax(from, to))
      return known.from == from ? known.taps : taps::Route(known.taps.rbegin(), known.taps.rend());
  }
  return {};
}

// The next resend after `frame`; 0 if there is none.
FrameNumber next_resend(const flow::Timeline& timeline, flow::HalfId half, FrameNumber frame) {
  const flow::Timeline::Frames resends = timeline.frames(half, flow::Timeline::List::kSentAgain);
  const auto next = std::ranges::upper_bound(resends, frame);
  return next != resends.end() ? *next : 0;
}

bool had_consequence(const ConnectionReport& connection, const flow::Timeline& timeline, FrameNumber frame) {
  const flow::Timeline::Entry& entry = timeline[frame];
  if (entry.info().is_request()) {
    const FrameNumber resend = next_resend(timeline, entry.half(), frame);
    const FrameNumber answer = timeline.response_to(frame);
    if (answer == 0) return resend != 0 || connection.state >= State::kInconclusive;
    return timeline[answer].syndrome() == wire::kNakSequence ||
           (resend != 0 && resend < answer && timeline[resend].position() <= entry.position());
  }
  const std::optional<flow::HalfId> requester = timeline.peer_of(entry.half());
  const FrameNumber resend = requester ? next_resend(timeline, *requester, frame) : 0;
  return resend != 0 ? timeline[resend].position() <= entry.position() : connection.state == State::kFailed;
}

}  // namespace

void CmExchanges::add_message(const wire::Packet& packet) {
  const auto message = wire::decode_cm(packet);
  if (!message) return;
  const std::tuple own(packet.source, packet.destination, message->local_id);
  auto known = by_id_.find(own);
  if (message->type != wire::CmType::kReq) {
    if (const auto peers = by_id_.find({packet.destination, packet.source, message->remote_id}); peers != by_id_.end())
      known = peers;
  } else if (known != by_id_.end() && exchanges_[known->second].ends[1].qpn &&
             (!message->offer || message->offer->qpn != exchanges_[known->second].ends[0].qpn)) {
    known = by_id_.end();  // The ID is being used again.
  }
  const std::size_t index = known != by_id_.end() ? known->second : exchanges_.size();
  if (index == exchanges_.size()) exchanges_.push_back({.ends = {{{packet.source}, {packet.destination}}}});
  Exchange& exchange = exchanges_[index];
  exchange.frames.push_back(static_cast<std::uint32_t>(packet.frame));
  exchange.requested = exchange.requested || message->type == wire::CmType::kReq;
  by_id_[own] = index;

  // On one host, only the type tells the two sides apart.
  const bool from_first = packet.source == packet.destination ? message->type != wire::CmType::kRep
                                                              : packet.source == exchange.ends[0].host;
  if (message->offer) exchange.ends[from_first ? 0 : 1].qpn = message->offer->qpn;
  if (!exchange.requested && message->disconnected_qpn)
    exchange.ends[from_first ? 1 : 0].qpn = message->disconnected_qpn;
}

std::vector<std::uint32_t> CmExchanges::frames_of(const ConnectionReport& connection) const {
  // QP numbers are used again: the exchange is the last before the traffic or, if that was not captured, the next.
  const Exchange* best = nullptr;
  for (const Exchange& exchange : exchanges_) {
    const auto& [a, b] = connection.ends;
    if (!same_ends(exchange.ends, a, b) && !same_ends(exchange.ends, b, a)) continue;
    const bool before = exchange.frames.front() < connection.first_frame;
    if (before || (best == nullptr && !exchange.requested)) best = &exchange;
    if (!before) break;
  }
  return best != nullptr ? best->frames : std::vector<std::uint32_t>();
}

std::vector<flow::HalfId> halves_of(const ConnectionReport& connection) {
  std::vector<flow::HalfId> halves;
  for (const auto& direction : connection.directions) {
    if (direction) halves.push_back(direction->half);
  }
  return halves;
}

std::vector<std::uint32_t> connection_frames(const ConnectionReport& connection, const flow::Timeline& timeline,
                                             const CmExchanges& exchanges) {
  std::vector<std::uint32_t> frames = timeline.frames_of(halves_of(connection));
  const std::vector<std::uint32_t> setup = exchanges.frames_of(connection);
  const auto middle = frames.insert(frames.end(), setup.begin(), setup.end());
  std::inplace_merge(frames.begin(), middle, frames.end());
  return frames;
}

ConnectionFinder::ConnectionFinder(const CaptureReport& report) : report_(report) {
  for (std::size_t index = 0; index < report.connections.size(); ++index) {
    const auto& [a, b] = report.connections[index].ends;
    by_way_.emplace(std::pair(a.host, b), index);
    by_way_.emplace(std::pair(b.host, a), index);
  }
}

std::optional<std::size_t> ConnectionFinder::find(const wire::Packet& packet, std::size_t tap) const {
  // QP numbers are used again: take the connection that was alive then, or nearest to it.
  const auto distance = [&](const auto& entry) {
    const ConnectionReport& connection = report_.connections[entry.second];
    const Nanoseconds time = packet.time - report_.taps.at(tap).offset + report_.taps.at(connection.file).offset;
    return std::max({Nanoseconds{0}, connection.first_time - time, time - connection.last_time});
  };
  const auto [first, last] = by_way_.equal_range({packet.source, {packet.destination, packet.dest_qp}});
  if (first == last) return std::nullopt;
  return std::ranges::min_element(first, last, {}, distance)->second;
}

bool was_lost(const CaptureReport& report, const ConnectionReport& connection, const wire::Address& source,
              const flow::Timeline& timeline, taps::Sighting sighting, taps::TapSet seen_at) {
  const flow::Timeline::Entry* entry = timeline.find(sighting.frame);
  if (entry == nullptr || !connection.verdict) return false;
  const wire::Address& destination = connection.ends[connection.ends[0].host == source ? 1 : 0].host;
  return taps::hop_that_lost(route_of(report, source, destination), seen_at,
                             entry->time() - report.taps.at(sighting.tap).offset,
                             had_consequence(connection, timeline, sighting.frame),
                             [&](std::size_t tap) { return report.taps.at(tap).witness; })
      .has_value();
}

}  // namespace rocescope::diagnose
