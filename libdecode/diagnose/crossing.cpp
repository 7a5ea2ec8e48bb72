#include "libdecode/diagnose/crossing.h"

#include <fmt/core.h>

#include <algorithm>

namespace rocescope::diagnose {

namespace {

// Its requests were answered, or the peer went on as it does only on getting its responses.
bool arrived(const taps::Transit* transit) {
  return transit != nullptr && std::ranges::any_of(transit->halves, [](const flow::Half* half) {
           if (half == nullptr || !half->is_reliable()) return false;
           if (half->requests && half->requests->was_answered()) return true;
           const flow::Lane* answered = half->responses;
           if (answered == nullptr || !answered->has_requests() || !answered->was_answered()) return false;
           return answered->episodes().empty() || answered->episodes().latest()->rewound_to > answered->first();
         });
}

}  // namespace

Run::Tap::Tap(const TapInput& from, const site::Context* context)
    : input(from),
      connections(from.tracker->connections()),
      neighbours(connections.all),
      setting{*from.tracker, neighbours, context},
      witness{.drops_packets = from.dropped > 0} {
  for (const flow::Connection& connection : connections.all) {
    for (const flow::Lane* lane : connection.lanes) {
      if (lane != nullptr && connection.any_half().is_reliable() &&
          lane->request_gaps().missed() + lane->response_gaps().missed() > 0)
        witness.drops_packets = true;
    }
  }
}

Run::Run(std::span<const TapInput> tap_inputs, const taps::Matcher& finished, const site::Context* context)
    : matcher(finished), routes(finished) {
  std::vector<std::string> paths;
  for (const TapInput& input : tap_inputs) paths.push_back(input.name);
  for (std::string& name : short_names(paths))
    taps.emplace_back(tap_inputs[taps.size()], context).name = std::move(name);
  for (std::size_t tap = 0; tap < taps.size(); ++tap) {
    if (taps[tap].input.whole) continue;
    const Nanoseconds last = matcher.common_time(tap, taps[tap].input.tracker->census().last_time);
    taps[tap].witness.until = is_linked(tap) ? last : INT64_MIN;
  }
  for (const taps::Transit& transit : matcher.transits()) {
    PathSizes& path = sizes_[{transit.key.source, transit.key.destination}];
    path = {std::max(path.longest, transit.longest_everywhere), std::max(path.last_time, transit.last_everywhere)};
  }
  for (const taps::Transit& transit : matcher.transits()) {
    if (!transit.absences.empty()) find_idle_taps(transit);
  }
}

// A packet that a later tap saw has passed the earlier ones. If that was outside a tap's frames, it was not running.
void Run::find_idle_taps(const taps::Transit& transit) {
  const taps::Route route = routes.route(transit.key.source, transit.key.destination);
  for (const taps::Absence& absence : transit.absences) {
    bool seen_further_on = false;
    for (auto tap = route.rbegin(); tap != route.rend(); ++tap) {
      const bool seen = (absence.seen_at & taps::only(*tap)) != 0;
      seen_further_on = seen_further_on || seen;
      if (seen || !seen_further_on) continue;
      Tap& idle = taps[*tap];
      const flow::Census& census = idle.input.tracker->census();
      const Nanoseconds first = matcher.common_time(*tap, census.first_time);
      const Nanoseconds last = matcher.common_time(*tap, census.last_time);
      if (absence.time < first) idle.witness.from = first;
      if (absence.time > last) idle.witness.until = is_linked(*tap) ? last : INT64_MIN;
    }
  }
}

taps::Route Run::route(const taps::Transit* sent, const taps::Transit* returned) const {
  taps::Route all = sent != nullptr ? routes.route(sent->key.source, sent->key.destination)
                                    : routes.route(returned->key.destination, returned->key.source);
  std::erase_if(
      all, [&](std::size_t tap) { return !taps[tap].input.whole && taps[tap].input.tracker->census().packets == 0; });
  taps::Route usable = all;
  for (const taps::Transit* transit : {sent, returned}) {
    if (arrived(transit)) std::erase_if(usable, [&](std::size_t tap) { return transit->halves[tap] == nullptr; });
  }
  return usable.empty() ? all : usable;
}

bool Run::is_linked(std::size_t tap) const {
  return std::ranges::count(matcher.clocks(), matcher.clocks()[tap].group, &taps::RoughClock::group) > 1;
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
