#pragma once

#include <map>

#include "libdecode/diagnose/taps/crossing.h"

namespace rocescope::diagnose {

// Sums up what happened between each two taps, and describes the taps themselves.
class TransitNotes {
 public:
  explicit TransitNotes(const Run& run) : run_(run) {}

  // Also gives the connection a finding for each kind of change that its verdict does not mention.
  void add(const std::array<const taps::Transit*, 2>& transits, ConnectionReport& connection);
  void finish(CaptureReport& report);

 private:
  void add(const taps::Transit& transit, const taps::Route& route, ConnectionReport& connection);
  void add_absences(const taps::Transit& transit, const taps::Route& route, ConnectionReport& connection);
  void add_changes(const taps::Transit& transit, const taps::Route& route, ConnectionReport& connection);
  HopReport& hop(const taps::Hop& between);

  const Run& run_;
  std::map<taps::Hop, HopReport> hops_;
  std::map<std::pair<wire::Address, wire::Address>, taps::Route> routes_;
  std::array<std::uint64_t, taps::kMostTaps> missed_{};
  std::array<std::uint64_t, taps::kMostTaps> unshared_{};
};

}  // namespace rocescope::diagnose
