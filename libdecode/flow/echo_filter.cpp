#include "libdecode/flow/echo_filter.h"

#include "libdecode/flow/pairing.h"

namespace rocescope::flow {
namespace {

// How long after its original an identical packet is still a copy. A resend has a new IPv4 identification where
// the sender counts them; elsewhere it differs in nothing, and only time tells the two apart.
constexpr Nanoseconds kWindowWithIds = 30 * wire::kMillisecond;
constexpr Nanoseconds kWindowWithFreeIds = wire::kSecond;  // They demonstrably do not follow the PSN.
constexpr Nanoseconds kMirrorWindow = 500 * wire::kMicrosecond;
constexpr Nanoseconds kShortestTimeout = 8 * wire::kMicrosecond;
// Until a half has shown this many packets without a copy, it may be behind a mirror port.
constexpr std::uint64_t kYoungHalf = 4;
constexpr int kLongestSearch = 256;

void count_echo(Echoes& echoes, const Lane* lane, const wire::Segment& segment, FrameNumber original) {
  const bool request = segment.info().is_request();
  if (echoes.count++ == 0 || (request && echoes.of_requests == 0)) {
    echoes.first_frame = segment.frame;
    echoes.first_original = original;
    echoes.first_psn = segment.psn;
    echoes.first_opcode = segment.opcode;
  }
  if (!request) return;
  ++echoes.of_requests;
  echoes.late = echoes.late || (lane != nullptr && lane->position_of(segment.psn) < lane->acked());
}

// The latest frame after which an identical packet may be the sender's own doing.
FrameNumber last_reason_to_repeat(const Half& half, const Lane* lane, bool request, bool by_id) {
  if (half.partner == nullptr && half.hosts != nullptr) return half.hosts->last_unpaired_trouble;
  if (lane == nullptr) return 0;
  if (!request) return lane->last_resent_frame();
  // Go-back-N also resends what passed the tap after the NAK did.
  return by_id ? lane->last_prompt_frame() : std::max(lane->last_prompt_frame(), lane->last_resent_frame());
}

}  // namespace

bool EchoFilter::matches_recent(Half& half, const Lane* lane, const wire::Segment& segment, std::uint32_t tag) {
  const bool by_id = half.ip_ids_vary && segment.ip_id != static_cast<std::uint16_t>(segment.psn.value());
  const bool ids_run_free = static_cast<std::uint16_t>(half.last_ip_id - segment.ip_id) !=
                            static_cast<std::uint16_t>(segment.psn.distance_to(half.last_psn));
  const Nanoseconds id_window = ids_run_free ? kWindowWithFreeIds : kWindowWithIds;
  const bool has_copies = half.extras && half.extras->echoes.count > 0;
  const bool may_be_mirrored = half.packets <= kYoungHalf || echoes_ * 4 >= sequence_;
  const FrameNumber reason = last_reason_to_repeat(half, lane, segment.info().is_request(), by_id);
  const auto frame_of = [&](const Entry& entry) {
    return segment.frame - static_cast<std::uint32_t>(segment.frame - entry.frame);
  };

  // An original that still lacks its mirror copy comes first; failing that, any that is near enough.
  Entry* original = nullptr;
  int steps = 0;
  for (Entry* entry = entry_at(half.echo_chain); entry != nullptr && steps++ < kLongestSearch;
       entry = entry_at(entry->previous)) {
    const Nanoseconds age = segment.time - entry->time;
    const bool prompted = frame_of(*entry) < reason;
    if (age > (by_id ? id_window : kMirrorWindow) || (prompted && !has_copies && !may_be_mirrored)) break;
    if (entry->tag != tag) continue;
    const Entry* before = entry_at(entry->previous);
    const bool doubled = half.is_mirrored() || (before != nullptr ? before->copies > 0 : !prompted);
    if (entry->copies == 0 && (doubled || (may_be_mirrored && !prompted))) {
      original = entry;
      break;
    }
    if (original == nullptr && (by_id || (!prompted && age <= kShortestTimeout))) original = entry;
  }
  if (original == nullptr) return false;
  ++echoes_;
  count_echo(half.more().echoes, lane, segment, frame_of(*original));
  // Behind a mirror port, the second and third copies are one duplicate.
  if (++original->copies % 2 == 0) count_echo(half.more().further_echoes, lane, segment, frame_of(*original));
  return true;
}

}  // namespace rocescope::flow
