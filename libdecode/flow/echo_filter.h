#pragma once

#include <vector>

#include "libdecode/flow/half.h"

namespace rocescope::flow {

// Tells a copy of a frame (from a mirror port or the network) from a resend. It remembers the capture's latest
// packets in one ring, chained by half, and searches it only for a PSN that is not new.
class EchoFilter {
 public:
  // `lane` is the one that would follow the packet. A copy is counted in the half.
  bool is_echo(Half& half, const Lane* lane, const wire::Segment& segment, bool is_request) {
    wire::Psn& highest = is_request ? half.highest_request : half.highest_response;
    const std::uint32_t tag = tag_of(segment);
    if (highest.distance_to(segment.psn) <= 0) [[unlikely]] {
      if (matches_recent(half, lane, segment, tag)) return true;
      if (highest.distance_to(segment.psn) < -kDeepestEcho) highest = segment.psn;
    } else {
      highest = segment.psn;
    }
    half.ip_ids_vary = half.packets > 1 && segment.ip_id != half.last_ip_id;
    half.last_ip_id = segment.ip_id;
    half.last_psn = segment.psn;
    if (++sequence_ > ring_.size() && ring_.size() < kRingSize) [[unlikely]]
      ring_.resize(std::max<std::size_t>(64, 2 * ring_.size()));
    ring_[(sequence_ - 1) % kRingSize] = {segment.time, static_cast<std::uint32_t>(segment.frame), tag, half.echo_chain,
                                          0};
    wire::prefetch(ring_.data(), 1, static_cast<std::ptrdiff_t>((sequence_ + 4) % kRingSize * sizeof(Entry)));
    half.echo_chain = sequence_;
    return false;
  }

 private:
  static constexpr std::size_t kRingSize = 4096;
  static constexpr int kDeepestEcho = 1 << 12;

  struct Entry {
    Nanoseconds time;
    std::uint32_t frame;  // Its low bits.
    std::uint32_t tag;
    std::uint32_t previous;
    std::uint32_t copies;
  };

  static std::uint32_t tag_of(const wire::Segment& segment) {
    const std::uint64_t identity =
        std::uint64_t{segment.psn.value()} << 40 | std::uint64_t{segment.ip_id} << 24 | segment.msn;
    return static_cast<std::uint32_t>(
        wire::mix(identity, segment.payload_length << 16 | segment.syndrome << 8 | segment.opcode));
  }
  Entry* entry_at(std::uint32_t sequence) {
    return sequence != 0 && sequence_ - sequence < ring_.size() ? &ring_[(sequence - 1) % kRingSize] : nullptr;
  }
  bool matches_recent(Half& half, const Lane* lane, const wire::Segment& segment, std::uint32_t tag);

  std::vector<Entry> ring_;
  std::uint32_t sequence_ = 0;  // From 1.
  std::uint64_t echoes_ = 0;
};

}  // namespace rocescope::flow
