#include "libdecode/diagnose/crossing.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "libdecode/wire/text.h"

namespace rocescope::diagnose {
namespace {

// The clocks of two taps agree at least this well.
constexpr Nanoseconds kClockSlack = wire::kMillisecond;

}  // namespace

Run::Tap::Tap(const TapInput& from, const site::Context* context)
    : input(from),
      connections(from.tracker->connections()),
      neighbours(connections.all),
      setting{*from.tracker, neighbours, context},
      missed(from.dropped),
      stopped_early(!from.whole) {
  for (const flow::Connection& connection : connections.all) {
    for (const flow::Lane* lane : connection.lanes) {
      if (lane != nullptr && connection.any_half().is_reliable())
        missed += lane->request_gaps().missed() + lane->response_gaps().missed();
    }
  }
}

Run::Run(std::span<const TapInput> tap_inputs, const taps::Matcher& finished, const site::Context* context)
    : matcher(finished), routes(finished) {
  const auto base_name = [](const TapInput& input) { return std::filesystem::path(input.name).filename().string(); };
  for (const TapInput& input : tap_inputs) {
    const bool unique = std::ranges::count(tap_inputs, base_name(input), base_name) == 1;
    taps.emplace_back(input, context).name = wire::printable(unique ? base_name(input) : input.name);
  }
  for (const taps::Transit& transit : matcher.transits()) {
    PathSizes& path = sizes_[{transit.key.source, transit.key.destination}];
    path = {std::max(path.longest, transit.longest_everywhere), std::max(path.last_time, transit.last_everywhere)};
  }
  // A packet that a later tap saw has passed this one. If that was after this one's last frame, it had stopped.
  for (std::size_t tap = 0; tap < taps.size(); ++tap) {
    const Nanoseconds end = matcher.common_time(tap, taps[tap].input.tracker->census().last_time);
    for (const taps::Transit& transit : matcher.transits()) {
      const taps::Route route =
          transit.absences.empty() ? taps::Route{} : routes.route(transit.key.source, transit.key.destination);
      const auto place = std::ranges::find(route, tap);
      if (place == route.end()) continue;
      taps[tap].stopped_early =
          taps[tap].stopped_early || std::ranges::any_of(transit.absences, [&](const taps::Absence& absence) {
            const bool seen_further_on = std::any_of(
                place + 1, route.end(), [&](std::size_t later) { return (absence.seen_at & taps::only(later)) != 0; });
            return (absence.seen_at & taps::only(tap)) == 0 && seen_further_on && absence.time > end + kClockSlack;
          });
    }
  }
}

bool Run::is_linked(std::size_t tap) const {
  return std::ranges::count(matcher.clocks(), matcher.clocks()[tap].group, &taps::RoughClock::group) > 1;
}

bool Run::had_started(std::size_t tap, Nanoseconds time) const {
  const flow::Census& census = taps[tap].input.tracker->census();
  return !is_linked(tap) || matcher.common_time(tap, census.first_time) <= time + kClockSlack;
}

bool Run::covers(std::size_t tap, Nanoseconds time) const {
  const flow::Census& census = taps[tap].input.tracker->census();
  return is_linked(tap) && matcher.common_time(tap, census.first_time) <= time &&
         time <= matcher.common_time(tap, census.last_time);
}

std::string Run::text(const taps::Hop& hop) const {
  return fmt::format("between {} and {}", taps[hop.from].name, taps[hop.to].name);
}

std::string Run::text(const taps::Sighting& sighting) const {
  return fmt::format("frame {} of {}", sighting.frame, taps[sighting.tap].name);
}

}  // namespace rocescope::diagnose
