#pragma once

#include <map>
#include <optional>
#include <vector>

#include "libdecode/taps/clock.h"
#include "libdecode/taps/matcher.h"

namespace rocescope::taps {

// Taps in the order in which a packet passes them.
using Route = std::vector<std::size_t>;

// Two neighbouring taps of a route.
struct Hop {
  std::size_t from = 0;
  std::size_t to = 0;
  auto operator<=>(const Hop&) const = default;
};

// The hop behind which a packet was not seen again. Empty if it reached the last tap.
std::optional<Hop> hop_where_lost(const Route& route, TapSet seen_at);
// The same, if the network lost it there, and not just the next tap's capture. `witness_of` gives a tap's Witness.
// Verdicts, counts and the marks on single packets all ask this.
template <typename WitnessOf>
std::optional<Hop> hop_that_lost(const Route& route, TapSet seen_at, Nanoseconds time, bool had_consequence,
                                 WitnessOf witness_of) {
  const std::optional<Hop> hop = hop_where_lost(route, seen_at);
  return hop && witness_of(hop->to).shows_loss(time, had_consequence) ? hop : std::nullopt;
}
// The hop on which a packet took its second value; and which of Change's two values it had before.
std::optional<std::pair<Hop, std::size_t>> hop_where_changed(const Route& route, const Change& change);

// The two sightings, in the order in which the route passes their taps.
std::array<Sighting, 2> in_route_order(const Route& route, const Overtaking& overtaking);

// Works out, for each two hosts, which tap is nearer to whom. Build it after the matcher has finished.
class Routes {
 public:
  // `stamp_late` are the taps that stamp a frame when they read it, not when it passes.
  Routes(const Matcher& matcher, TapSet stamp_late);

  // Holds the taps that saw any traffic between the two, and those that saw no RDMA at all: they may be where
  // it never arrives. Empty if no tap saw any.
  Route route(const wire::Address& from, const wire::Address& to) const;
  // Empty for a tap that shares no packet with an earlier one.
  std::optional<Clock> clock(std::size_t tap) const;

 private:
  const Matcher& matcher_;
  std::map<std::pair<wire::Address, wire::Address>, Route> from_lower_address_;
};

}  // namespace rocescope::taps
