#include "libdecode/flow/echo_filter.h"

#include "libdecode/flow/pairing.h"

namespace rocescope::flow {
namespace {

// How long after its original an identical packet is still a copy. A resend has a new IPv4 identification where
// the sender counts them; elsewhere it differs in nothing, and only time tells the two apart.
constexpr Nanoseconds kWindowWithIds = 30 * wire::kMillisecond;
constexpr Nanoseconds kMirrorWindow = 500 * wire::kMicrosecond;
constexpr Nanoseconds kShortestTimeout = 8 * wire::kMicrosecond;
// Until a half has shown this many packets without a copy, it may be behind a mirror port.
constexpr std::uint64_t kYoungHalf = 4;
constexpr int kLongestSearch = 256;

void count_echo(Half& half, const Lane* lane, const wire::Segment& segment, FrameNumber original) {
  Echoes& echoes = half.more().echoes;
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
FrameNumber last_reason_to_repeat(const Half& half, const Lane* lane, bool request) {
  if (half.partner == nullptr && half.hosts != nullptr) return half.hosts->last_unpaired_trouble;
  if (lane == nullptr) return 0;
  return request ? lane->last_prompt_frame() : lane->last_resent_frame();
}

}  // namespace

bool EchoFilter::matches_recent(Half& half, const Lane* lane, const wire::Segment& segment, std::uint32_t tag) {
  const bool mirrored = half.is_mirrored();
  const bool by_id = half.ip_ids_vary && segment.ip_id != static_cast<std::uint16_t>(segment.psn.value());
  const FrameNumber reason = mirrored ? 0 : last_reason_to_repeat(half, lane, segment.info().is_request());
  Nanoseconds window = kShortestTimeout;
  if (by_id) {
    window = kWindowWithIds;
  } else if (mirrored || half.packets <= kYoungHalf || echoes_ * 4 >= sequence_) {
    window = kMirrorWindow;
  }

  std::uint32_t at = half.echo_chain;
  for (int steps = 0; at != 0 && sequence_ - at < ring_.size() && steps < kLongestSearch; ++steps) {
    Entry& entry = ring_[(at - 1) % kRingSize];
    const FrameNumber frame = segment.frame - static_cast<std::uint32_t>(segment.frame - entry.frame);
    // The copy of a half's first packet tells that it is mirrored, however late it comes after the others.
    const Nanoseconds limit = entry.previous == 0 ? std::max(window, kMirrorWindow) : window;
    if (frame < reason || segment.time - entry.time > std::max(window, kMirrorWindow)) return false;
    if (entry.tag == tag && segment.time - entry.time <= limit) {
      entry.tag = 0;
      ++echoes_;
      count_echo(half, lane, segment, frame);
      return true;
    }
    at = entry.previous;
  }
  return false;
}

}  // namespace rocescope::flow
