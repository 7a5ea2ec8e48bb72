#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "libdecode/flow/annotation.h"

namespace rocescope::gui {

// What the views draw for a packet. A later one is drawn over an earlier, and says more about the packet.
enum class Symbol : std::uint8_t {
  kRequest,
  kAck,
  kPause,
  kCnp,
  kCongestion,
  kResend,
  kCaptureGap,
  kOutOfOrder,
  kStray,
  kBadIcrc,
  kHole,
  kImpliedNak,
  kTimeout,
  kLost,
  kRnr,
  kNak,
};
inline constexpr std::array<std::string_view, 16> kSymbolNames{
    "request",   "acknowledged", "pause", "CNP",         "CE",      "resend", "capture gap", "out of order",
    "stray ACK", "bad ICRC",     "hole",  "implied NAK", "timeout", "lost",   "RNR NAK",     "NAK"};

using Symbols = std::uint16_t;
constexpr Symbols bit(Symbol symbol) { return static_cast<Symbols>(1U << static_cast<unsigned>(symbol)); }
// Where "next problem" stops.
inline constexpr auto kProblems = static_cast<Symbols>(-bit(Symbol::kCaptureGap));

constexpr Symbols symbols_of(std::uint16_t marks, bool lost = false) {
  constexpr std::array<std::pair<flow::Mark, Symbol>, 10> kByMark{{
      {flow::kCnp, Symbol::kCnp},
      {flow::kCongestion, Symbol::kCongestion},
      {flow::kRetransmission, Symbol::kResend},
      {flow::kOutOfOrder, Symbol::kOutOfOrder},
      {flow::kStray, Symbol::kStray},
      {flow::kBadIcrc, Symbol::kBadIcrc},
      {flow::kImpliedNak, Symbol::kImpliedNak},
      {flow::kTimeout, Symbol::kTimeout},
      {flow::kRnr, Symbol::kRnr},
      {flow::kNak, Symbol::kNak},
  }};
  Symbols symbols = lost ? bit(Symbol::kLost) : 0;
  if (marks == 0) return symbols;
  for (const auto& [mark, symbol] : kByMark) {
    if ((marks & mark) != 0) symbols |= bit(symbol);
  }
  if ((marks & flow::kGap) != 0)
    symbols |= bit((marks & flow::kMissedByCapture) != 0 ? Symbol::kCaptureGap : Symbol::kHole);
  return symbols;
}

// `symbols` must not be empty.
constexpr Symbol foremost(Symbols symbols) { return static_cast<Symbol>(31 - __builtin_clz(symbols)); }

}  // namespace rocescope::gui
