#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "libdecode/base/time.h"
#include "libdecode/wire/status.h"

namespace rocescope::wire {

enum Syndrome : std::uint8_t {
  kAckNoCredits = 0x1F,  // An ACK without credit information.
  kRnrNak = 0x20,        // Plus the timer code.
  kNakSequence = 0x60,
  kNakInvalidRequest = 0x61,
  kNakRemoteAccess = 0x62,
  kNakRemoteOperation = 0x63,
  kNakInvalidRdRequest = 0x64,
};

constexpr bool is_ack(std::uint8_t syndrome) { return syndrome < kRnrNak; }
constexpr bool is_rnr_nak(std::uint8_t syndrome) { return syndrome >> 5 == 1; }
constexpr bool is_nak(std::uint8_t syndrome) { return syndrome >= kNakSequence && syndrome <= kNakInvalidRdRequest; }
constexpr bool is_fatal_nak(std::uint8_t syndrome) { return is_nak(syndrome) && syndrome != kNakSequence; }
constexpr bool is_reserved(std::uint8_t syndrome) {
  return !is_ack(syndrome) && !is_rnr_nak(syndrome) && !is_nak(syndrome);
}

// The receives that an ACK advertises; empty for code 31, "no information".
std::optional<std::uint32_t> credits_of(std::uint8_t syndrome);
// The least wait that an RNR NAK (or a bare timer code) asks for. Code 0 is the longest.
Nanoseconds rnr_wait(std::uint8_t syndrome);
// The status that a fatal NAK gives the requester.
std::optional<WcStatus> status_of_nak(std::uint8_t syndrome);
// For 0x80-0x84, which a widespread reference card lists as the NAKs: the syndrome that was meant.
std::optional<std::uint8_t> syndrome_meant_by(std::uint8_t syndrome);
std::string syndrome_text(std::uint8_t syndrome);  // "NAK 0x62 (remote access error)"

// A retry_cnt or rnr_retry is at most this; as an rnr_retry it means "for ever".
inline constexpr std::uint8_t kMostRetries = 7;

// The QP attribute `timeout` as a duration. Code 0 means that the timer never fires, and gives 0.
constexpr Nanoseconds ack_timeout(std::uint8_t code) { return code == 0 ? 0 : Nanoseconds{4096} << code; }
// The largest code whose timer could have fired after `interval`.
std::uint8_t timeout_code_for(Nanoseconds interval);

}  // namespace rocescope::wire
