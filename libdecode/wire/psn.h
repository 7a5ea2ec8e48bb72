#pragma once

#include <cstdint>

namespace rocescope::wire {

// A 24-bit packet sequence number. It has no operator<, because order on a ring is not transitive.
class Psn {
 public:
  static constexpr std::uint32_t kRing = 1U << 24;

  constexpr Psn() = default;
  constexpr explicit Psn(std::uint32_t raw) : value_(raw % kRing) {}

  constexpr std::uint32_t value() const { return value_; }
  // Steps to `to` the short way round, in [-2^23, 2^23); negative when `to` is earlier.
  constexpr std::int32_t distance_to(Psn to) const { return static_cast<std::int32_t>((to.value_ - value_) << 8) >> 8; }
  constexpr bool at_or_before(Psn other) const { return distance_to(other) >= 0; }
  constexpr Psn operator+(std::int64_t steps) const { return Psn(value_ + static_cast<std::uint32_t>(steps)); }
  constexpr Psn operator-(std::int64_t steps) const { return *this + -steps; }
  constexpr bool operator==(const Psn&) const = default;

 private:
  std::uint32_t value_ = 0;
};

inline constexpr std::uint32_t kSmallestMtu = 256;
inline constexpr std::uint32_t kLargestMtu = 4096;

constexpr bool is_mtu(std::uint64_t bytes) {
  return bytes >= kSmallestMtu && bytes <= kLargestMtu && (bytes & (bytes - 1)) == 0;
}

// The PSNs that a message of `length` bytes takes: its packets or, for a READ, its responses.
constexpr std::uint32_t packets_for(std::uint64_t length, std::uint32_t mtu) {
  return length == 0 ? 1 : static_cast<std::uint32_t>((length + mtu - 1) / mtu);
}

}  // namespace rocescope::wire
