#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

#include "libdecode/nic/types.h"
#include "libdecode/site/profile.h"

// What each wrapper may put on the wire, given what is known of its state. The wrappers know everything and take
// one member of each set; the checker knows less, gets larger sets, and tests membership.
namespace rocescope::nic {

// requester_frontend

struct PayloadRange {
  std::uint32_t least = 0;
  std::uint32_t most = 0;

  constexpr bool holds(std::uint32_t length) const { return length >= least && length <= most; }
};

constexpr PayloadRange payload_range(const wire::OpcodeInfo& info, std::uint32_t mtu) {
  if (!info.payload) return {0, 0};
  if (info.operation == Operation::kAtomicWrite) return {8, 8};
  if (!info.ends_message()) return {mtu, mtu};
  return {info.starts_message() ? 0U : 1U, mtu};
}

// `open` is the operation of the unfinished message, or kUnknown between messages.
constexpr bool may_follow(Operation open, const wire::OpcodeInfo& info) {
  return info.starts_message() ? open == Operation::kUnknown : open == info.operation;
}
constexpr Operation open_after(const wire::OpcodeInfo& info) {
  return info.ends_message() ? Operation::kUnknown : info.operation;
}

// `remaining` is the DMA length less the message's earlier packets.
inline bool fits_write(const wire::Segment& packet, std::uint32_t remaining) {
  return packet.info().ends_message() ? packet.payload_length == remaining : packet.payload_length < remaining;
}

// A READ or an atomic is answered whether it asks or not.
constexpr bool completes_by_ack(const wire::OpcodeInfo& info) {
  return info.is_reliable() && info.ends_message() && !info.needs_response();
}

// One packet of a message, or of a READ's response.
struct Slice {
  wire::Place place = wire::kOnly;
  std::uint64_t offset = 0;
  std::uint32_t length = 0;
};

constexpr Slice slice_of(std::uint32_t message_length, std::uint32_t mtu, std::uint64_t index) {
  const std::uint64_t offset = index * mtu;
  const std::uint64_t rest = message_length - std::min<std::uint64_t>(offset, message_length);
  return {static_cast<wire::Place>((index == 0 ? wire::kFirst : 0) | (rest <= mtu ? wire::kLast : 0)), offset,
          static_cast<std::uint32_t>(std::min<std::uint64_t>(rest, mtu))};
}

// mmu_wrapper

enum class Known : std::uint8_t { kUnknown, kYes, kNo };
constexpr Known known(bool fact) { return fact ? Known::kYes : Known::kNo; }

struct KeyCheck {
  Known passes = Known::kUnknown;
  wire::ResponderFlag flag = wire::ResponderFlag::kRkey;  // Why not.
};

// `region` is what the key names: null if nothing.
KeyCheck check_key(const site::MemoryRegion* region, std::optional<std::uint32_t> pd, std::uint32_t access,
                   std::uint64_t address, std::uint64_t length);

// responder_frontend

constexpr bool pkeys_match(std::uint16_t one, std::uint16_t other) {
  return (one & 0x7FFF) != 0 && ((one ^ other) & 0x7FFF) == 0 && ((one | other) & 0x8000) != 0;
}

inline bool names_memory(const wire::Segment& request) {
  return request.info().has(wire::kReth | wire::kAtomicEth) && request.dma_length != 0;
}

// What the responder's answer to a request at ePSN depends on.
struct ResponderFacts {
  std::optional<Operation> open;
  std::optional<std::uint32_t> mtu;
  std::optional<std::uint32_t> qp_access;
  std::optional<std::uint32_t> write_remaining;
  std::optional<std::uint32_t> read_limit;
  std::optional<std::uint32_t> reads_in_progress;
  Known receive_posted = Known::kUnknown;
  Known receive_fits = Known::kUnknown;
  Known receive_is_valid = Known::kUnknown;
  Known pages_present = Known::kUnknown;
  Known may_invalidate = Known::kUnknown;
  KeyCheck key;
};

class Answers {
 public:
  bool allows(std::uint8_t syndrome) const { return (allowed_ & bit_of(syndrome)) != 0; }
  std::string text() const;  // "ACK or RNR NAK"

  // The first check that the request is known to fail, in Soft-RoCE's order. Devices differ in the order.
  std::uint8_t usual = wire::kAckNoCredits;
  std::optional<wire::ResponderFlag> flag;
  std::string_view reason;

  void require(Known passes, std::uint8_t syndrome, std::optional<wire::ResponderFlag> why, std::string_view failure) {
    if (passes == Known::kYes) return;
    allowed_ |= bit_of(syndrome);
    if (passes == Known::kUnknown || !allows(wire::kAckNoCredits)) return;
    allowed_ &= ~bit_of(wire::kAckNoCredits);
    usual = syndrome;
    flag = why;
    reason = failure;
  }

 private:
  static constexpr unsigned bit_of(std::uint8_t syndrome) {
    return wire::is_nak(syndrome) ? 4U << (syndrome - wire::kNakSequence) : 1U << (wire::is_ack(syndrome) ? 0 : 1);
  }
  unsigned allowed_ = 1;
};

// kUsual takes the profile's usual choices only, as the model does.
enum class Latitude : std::uint8_t { kUsual, kAny };
Answers answers_to(const wire::Segment& request, const ResponderFacts& facts, const site::Profile& profile,
                   Latitude latitude);

// completer_retry

// The resends that may follow one another without progress; empty for no limit.
constexpr std::optional<std::uint32_t> resend_limit(std::uint32_t count, bool seven_is_unlimited) {
  return count == wire::kMostRetries && seven_is_unlimited ? std::nullopt : std::optional(count);
}
// The time without progress that is configured to end an adaptive timer's resends; 0 if none is.
inline Nanoseconds configured_total_timeout(const site::Profile& profile) {
  return profile.adaptive_retransmission.allows(true) ? profile.total_timeout_ms * kMillisecond : 0;
}
// The earliest that a timer set to `nominal` may fire.
constexpr Nanoseconds earliest_expiry(Nanoseconds nominal, const site::Profile& profile) {
  return nominal - nominal * profile.timer_tolerance_percent / 100;
}

// cc_module

inline bool must_slow_after_cnp(const site::Profile& profile) {
  return !profile.congestion_control.allows(site::CongestionControl::kNone);
}

}  // namespace rocescope::nic
