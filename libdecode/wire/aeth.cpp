#include "libdecode/wire/aeth.h"

#include <fmt/core.h>

#include <array>

#include "libdecode/base/text.h"

namespace rocescope::wire {
namespace {

constexpr std::uint8_t kValueMask = 0x1F;

// Both tables run 0, 1, 2, 3, 4, 6, 8, 12, 16, 24, ...
constexpr std::uint32_t table_step(unsigned code) { return code < 2 ? code : (2 + code % 2) << (code / 2 - 1); }

struct NakInfo {
  std::string_view meaning;
  std::optional<WcStatus> status;
};
constexpr std::array<NakInfo, 5> kNaks{{
    {"PSN sequence error", std::nullopt},
    {"invalid request", WcStatus::kRemInvReqErr},
    {"remote access error", WcStatus::kRemAccessErr},
    {"remote operational error", WcStatus::kRemOpErr},
    {"invalid RD request", WcStatus::kRemInvRdReqErr},
}};

}  // namespace

std::optional<std::uint32_t> credits_of(std::uint8_t syndrome) {
  if ((syndrome & kValueMask) == kAckNoCredits) return std::nullopt;
  return table_step(syndrome & kValueMask);
}

Nanoseconds rnr_wait(std::uint8_t syndrome) {
  const unsigned code = syndrome & kValueMask;
  return 10 * kMicrosecond * table_step(code == 0 ? 32 : code);
}

std::optional<WcStatus> status_of_nak(std::uint8_t syndrome) {
  return is_nak(syndrome) ? kNaks.at(syndrome - kNakSequence).status : std::nullopt;
}

std::optional<std::uint8_t> syndrome_meant_by(std::uint8_t syndrome) {
  if (syndrome < 0x80 || syndrome > 0x84) return std::nullopt;
  // The card's 0x84 is "invalid R_Key", which is one of the remote access errors.
  return static_cast<std::uint8_t>(syndrome == 0x84 ? kNakRemoteAccess : syndrome - 0x20);
}

std::string syndrome_text(std::uint8_t syndrome) {
  if (is_ack(syndrome)) {
    const auto credits = credits_of(syndrome);
    return credits ? fmt::format("ACK ({})", counted(*credits, "credit")) : "ACK";
  }
  if (is_rnr_nak(syndrome)) return fmt::format("RNR NAK (wait {})", duration_text(rnr_wait(syndrome)));
  if (is_nak(syndrome)) return fmt::format("NAK {:#x} ({})", syndrome, kNaks.at(syndrome - kNakSequence).meaning);
  return fmt::format("reserved syndrome {:#x}", syndrome);
}

std::uint8_t timeout_code_for(Nanoseconds interval) {
  // Timers tick coarsely and the first interval starts at a send, not at the timer's start: allow an eighth.
  std::uint8_t code = 1;
  while (code < 31 && ack_timeout(code + 1) <= interval + interval / 8) ++code;
  return code;
}

}  // namespace rocescope::wire
