#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "libdecode/diagnose/vocabulary.h"
#include "libdecode/flow/timeline.h"
#include "libdecode/taps/transit.h"

// Which frames of a capture make up a connection.
namespace rocescope::diagnose {

// The frames of each CM exchange, from the REQ to the DREP.
class CmExchanges {
 public:
  void add(const wire::Packet& packet) {
    if (packet.dest_qp == wire::kManagementQpn) [[unlikely]]
      add_message(packet);
  }
  // Those that set the connection up and took it down, ascending.
  std::vector<std::uint32_t> frames_of(const ConnectionReport& connection) const;

 private:
  struct Exchange {
    std::array<wire::Endpoint, 2> ends;
    std::vector<std::uint32_t> frames;
    bool requested = false;  // Its REQ was captured.
  };

  void add_message(const wire::Packet& packet);

  std::vector<Exchange> exchanges_;
  std::map<std::tuple<wire::Address, wire::Address, std::uint32_t>, std::size_t> by_id_;  // Owner, peer, ID.
};

std::vector<flow::HalfId> halves_of(const ConnectionReport& connection);

// Its packets in both directions and its CM exchange, ascending.
std::vector<std::uint32_t> connection_frames(const ConnectionReport& connection, const flow::Timeline& timeline,
                                             const CmExchanges& exchanges);

// With several taps, a connection's halves are numbered as at its own `file`. This finds it from any tap.
class ConnectionFinder {
 public:
  explicit ConnectionFinder(const CaptureReport& report);
  // `packet` is the first of its half at `tap`.
  std::optional<std::size_t> find(const wire::Packet& packet, std::size_t tap) const;

 private:
  const CaptureReport& report_;
  std::multimap<std::pair<wire::Address, wire::Endpoint>, std::size_t> by_way_;  // By sender and receiver.
};

// For a packet that only the taps `seen_at` have: whether the network lost it, rather than a capture.
// `timeline` is that of the sighting's tap, and `source` sent it.
bool was_lost(const CaptureReport& report, const ConnectionReport& connection, const wire::Address& source,
              const flow::Timeline& timeline, taps::Sighting sighting, taps::TapSet seen_at);

}  // namespace rocescope::diagnose
