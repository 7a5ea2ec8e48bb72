#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "libdecode/flow/half.h"
#include "libdecode/taps/sighting.h"

// What happened to packets between taps. Nothing here knows yet which tap comes first: see routes.h.
namespace rocescope::taps {

// Packets with consecutive PSNs that only some taps saw.
struct Absence {
  wire::Psn first;
  std::uint32_t count = 1;
  TapSet seen_at = 0;
  std::uint8_t opcode = 0;  // Of the first.
  std::uint8_t syndrome = 0;
  std::uint16_t length = 0;  // Of the shortest, from its IP header on.
  bool sent_again = false;
  Nanoseconds time = 0;  // On the common clock.
  Sighting sighting;
  bool may_be_copy = false;  // It equals an earlier packet, so the network may have made it.

  bool holds(wire::Psn psn) const {
    return first.distance_to(psn) >= 0 && first.distance_to(psn) < static_cast<std::int64_t>(count);
  }
  bool is_request() const { return wire::opcode_info(opcode).is_request(); }
};

enum class Field : std::uint8_t {
  kNothing,
  kRkey,
  kAddress,
  kLength,
  kImmediate,
  kPayload,
  kDestQp,
  kPsn,
  kOpcode,
  kSyndrome,
  kContent,
  kDscp
};
std::string_view name_of(Field field);

// A packet that was not the same at every tap.
struct Change {
  Field field = Field::kNothing;
  wire::Psn psn;
  bool is_request = false;
  std::array<TapSet, 2> taps{};  // The taps that saw each of the two values.
  std::array<std::uint64_t, 2> values{};
  std::array<Sighting, 2> sightings{};
  Nanoseconds time = 0;
};

// Two taps saw a packet on different sides of the one before it.
struct Overtaking {
  wire::Psn psn;
  std::array<Sighting, 2> sightings{};
  Nanoseconds time = 0;
};

// A packet that took unusually long from one tap to another.
struct Delay {
  std::array<Sighting, 2> sightings{};  // The earlier first.
  Nanoseconds time = 0;                 // Of the earlier, on the common clock.
  Nanoseconds length = 0;
  bool is_request = false;
};

// A list that keeps its first and its latest entries.
template <typename Entry>
void append_bounded(std::vector<Entry>& list, const Entry& entry) {
  constexpr std::size_t kFirstKept = 16;
  constexpr std::size_t kMostKept = 96;
  if (list.size() == kMostKept) list.erase(list.begin() + kFirstKept, list.begin() + 2 * kFirstKept);
  list.push_back(entry);
}

// What two taps say about the order of two hosts' packets. Index 0 is the way from the lower address.
struct OrderVotes {
  std::array<Nanoseconds, 2> last_difference{};  // The higher-numbered tap's time minus the other's.
  std::array<bool, 2> fresh{};
  std::int64_t lower_tap_first = 0;  // On way 0, on balance.
  std::int64_t cast = 0;
};

// The packets that only some taps saw, counted exactly.
struct AbsenceCount {
  TapSet seen_at = 0;
  std::uint64_t requests_sent_again = 0;
  std::uint64_t requests = 0;
  std::uint64_t responses = 0;
};

// A packet's place in a tap's order: by time, since a file may be written in batches, and then by frame. It wraps.
using Place = std::uint64_t;

// One direction of one connection, across all taps.
struct alignas(64) Transit {
  // The matcher's packets that one tap saw in rising PSN order, and that wait for the others.
  struct Queue {
    static constexpr std::uint32_t kNone = UINT32_MAX;
    std::uint32_t head = kNone;
    std::uint32_t tail = kNone;
    std::uint32_t set_aside = 0;  // Packets that wait outside it, out of that order.
    wire::Psn highest_set_aside;
  };

  // What a packet in order touches fills one cache line.
  std::array<Queue, 2> queues;         // Responses, requests.
  std::array<Place, 2> last_shared{};  // The latest packet that taps 0 and 1 both saw.
  Nanoseconds last_everywhere = 0;
  std::uint32_t shared = 0;              // Sightings that matched an earlier one, up to a limit.
  std::uint16_t longest_everywhere = 0;  // The longest packet that every tap saw.
  std::uint8_t way = 0;
  TapSet taps = 0;  // Those that saw any of it.

  std::uint32_t id = 0;
  std::uint64_t unshared_run = 0;
  std::vector<OrderVotes>* votes = nullptr;            // By pair of taps.
  std::vector<std::array<Place, 2>> more_last_shared;  // For the further pairs.
  flow::HalfKey key;
  std::array<const flow::Half*, kMostTaps> halves{};

  std::vector<AbsenceCount> absence_counts;
  std::vector<Absence> absences;
  std::vector<Change> changes;
  std::vector<Overtaking> overtakings;
  std::vector<Delay> delays;
  Nanoseconds longest_delay = 0;
  std::uint64_t changed = 0;
  std::uint64_t remarked = 0;
  std::uint64_t overtaken = 0;
  std::uint64_t seeming_copies = 0;  // Another tap saw them as transmissions of their own.
};

// Numbers the unordered pairs of taps from 0.
constexpr std::size_t pair_index(std::size_t a, std::size_t b) {
  return a < b ? b * (b - 1) / 2 + a : a * (a - 1) / 2 + b;
}

// One packet's times at two taps, each on its own clock.
struct ClockSample {
  const Transit* transit;
  std::array<std::size_t, 2> taps;
  std::array<Nanoseconds, 2> times;
};

}  // namespace rocescope::taps
