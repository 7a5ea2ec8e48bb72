#include "libdecode/flow/surroundings.h"

#include <algorithm>
#include <utility>

#include "libdecode/base/capped.h"

namespace rocescope::flow {
namespace {

// RoCE links are at least this fast, so a pause has run out after its quanta at this rate.
constexpr double kSlowestBitsPerNanosecond = 10;

void record(PauseRecord& pauses, std::uint16_t quanta, Stamp now) {
  if (quanta != 0 && pauses.frames++ == 0) pauses.first_frame = now.frame;
  const auto longest =
      static_cast<Nanoseconds>(pauses.running_quanta * wire::kBitsPerPauseQuantum / kSlowestBitsPerNanosecond);
  const Nanoseconds elapsed =
      pauses.spells.empty() ? 0 : std::max<Nanoseconds>(0, now.time - pauses.spells.back().until);
  if (pauses.running_quanta != 0 && elapsed <= longest) {
    pauses.paused = capped(pauses.paused + elapsed);
    pauses.spells.back().until += elapsed;
    ++pauses.spells.back().frames;
  } else {
    pauses.unmeasured_quanta += pauses.running_quanta;
    if (quanta != 0 && pauses.spells.size() == PauseRecord::kMostSpells) {
      pauses.spells.erase(std::ranges::min_element(pauses.spells, {}, &PauseRecord::Spell::length));
    }
    if (quanta != 0) pauses.spells.push_back({now, now.time, 1});
  }
  pauses.running_quanta = quanta;
}

}  // namespace

void Surroundings::on_packet(const wire::Packet& packet, std::uint16_t roce_port) {
  const Stamp now{packet.frame, packet.time};
  if (const auto pause = wire::decode_pause(packet)) {
    on_pause(*pause, now);
  } else if (const auto resolution = wire::decode_resolution(packet)) {
    const HostToHost key{resolution->asker, resolution->target};
    if (resolution->reply) {
      unresolved.erase(key);
    } else if (unresolved.size() < kMostKept || unresolved.contains(key)) {
      Asked& asked = unresolved[key];
      if (asked.times++ == 0) asked.first = now;
    }
  } else if (const auto error = wire::decode_icmp_error(packet, roce_port); error && bounced.size() < kMostKept) {
    bounced.try_emplace({error->source, error->destination}, Bounced{*error, packet.source, packet.frame});
  } else if (packet.kind != wire::Kind::kArp && packet.kind != wire::Kind::kPause) {
    note_sender(packet);
  }
}

void Surroundings::note_sender(const wire::Packet& packet) {
  constexpr Nanoseconds kResolution = 20 * kMillisecond;
  constexpr std::ptrdiff_t kMostTimes = 256;
  // Nearly every packet has a sender that is noted already, which a small table tells faster than the map.
  const std::uint64_t sighting = mix(packet.source.hash(), static_cast<std::uint64_t>(packet.time / kResolution));
  sightings_.resize(2 * kMostKept);
  const auto tag = static_cast<std::uint16_t>(sighting >> 48 | 1);
  if (std::exchange(sightings_[sighting % (2 * kMostKept)], tag) == tag) return;
  if (heard_.size() >= kMostKept && !heard_.contains(packet.source)) return;
  std::vector<Nanoseconds>& times = heard_[packet.source];
  if (!times.empty() && packet.time / kResolution <= times.back() / kResolution) return;
  if (std::ssize(times) == kMostTimes) {
    // Older times thin out, and none is forgotten altogether.
    for (std::ptrdiff_t kept = 0; kept < kMostTimes / 2; ++kept) times.begin()[kept] = times.begin()[2 * kept];
    times.resize(kMostTimes / 2);
  }
  times.push_back(packet.time);
}

bool Surroundings::heard_from(const wire::Address& host, Nanoseconds from, Nanoseconds to) const {
  const auto times = heard_.find(host);
  return times != heard_.end() &&
         std::ranges::any_of(times->second, [&](Nanoseconds time) { return time >= from && time <= to; });
}

void Surroundings::on_pause(const wire::Pause& pause, Stamp now) {
  for (std::size_t priority = 0; priority < (pause.per_priority ? wire::kPriorities : 1); ++priority) {
    const std::pair key(pause.sender_mac, pause.per_priority ? priority : kEveryPriority);
    if ((pause.priorities >> priority & 1) == 0 || (pauses.size() >= kMostKept && !pauses.contains(key))) continue;
    record(pauses[key], pause.quanta[priority], now);
  }
}

}  // namespace rocescope::flow
