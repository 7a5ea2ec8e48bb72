#include "libdecode/wire/icrc.h"

#include <isa-l/crc.h>

#include <algorithm>
#include <array>
#include <vector>

#include "libdecode/wire/layers.h"

namespace rocescope::wire {
namespace {

// The fields that change in flight, and that the ICRC therefore takes as all ones.
enum Mask : unsigned {
  kTrafficClass = 1,
  kHopLimit = 2,
  kIpChecksum = 4,
  kUdpChecksum = 8,
  kBthByte = 16,
  kLrh = 32,  // RoCE has none, and counts eight 0xFF bytes in its place.
  kEveryMask = 63,
};

constexpr std::uint32_t kCrcOfMaskedLrh = 0x2144DF1C;
constexpr std::size_t kHeadSize = 128;

void mask_head(std::span<std::uint8_t> head, std::size_t bth_offset, Network network, unsigned masks) {
  const auto set = [&](Mask mask, std::size_t offset, std::size_t size) {
    if ((masks & mask) != 0 && offset + size <= head.size()) std::memset(&head[offset], 0xFF, size);
  };
  const bool native = network == Network::kInfiniBand;
  if (network == Network::kIpv4) {
    set(kTrafficClass, 1, 1);
    set(kHopLimit, 8, 1);
    set(kIpChecksum, 10, 2);
  } else if (bth_offset >= kIpv6Size) {
    const std::size_t grh = native ? kLrhSize : 0;
    if ((masks & kTrafficClass) != 0) head[grh] |= 0x0F;
    set(kTrafficClass, grh + 1, 3);
    set(kHopLimit, grh + 7, 1);
  }
  // Only a router, which needs a GRH, changes more of the LRH than its virtual lane.
  if (native && bth_offset > kLrhSize) set(kLrh, 0, kLrhSize);
  if (native && (masks & kLrh) != 0) head[0] |= 0xF0;
  if (network == Network::kIpv4 || network == Network::kIpv6) set(kUdpChecksum, bth_offset - 2, 2);
  set(kBthByte, bth_offset + 4, 1);
}

inline std::uint32_t icrc_with(Bytes covered, std::size_t bth_offset, Network network, unsigned masks) {
  // Only the headers are copied. IPv6 extension headers can make them longer than the stack buffer.
  std::array<std::uint8_t, kHeadSize> usual;
  std::vector<std::uint8_t> long_head(bth_offset + kBthSize > kHeadSize ? bth_offset + kBthSize : 0);
  const auto head =
      long_head.empty() ? std::span(usual).first(std::min(kHeadSize, covered.size())) : std::span(long_head);
  std::memcpy(head.data(), covered.data(), head.size());
  mask_head(head, bth_offset, network, masks);
  const bool pseudo_lrh = network != Network::kInfiniBand && (masks & kLrh) != 0;
  const std::uint32_t crc = crc32_gzip_refl(pseudo_lrh ? kCrcOfMaskedLrh : 0, head.data(), head.size());
  return head.size() == covered.size()
             ? crc
             : crc32_gzip_refl(crc, covered.data() + head.size(), covered.size() - head.size());
}

Bytes covered_bytes(const Packet& packet) {
  const std::size_t end = packet.upper_offset + kBthSize + packet.info().header_bytes + packet.payload_length +
                          rare_fields(packet).pad_count;
  return packet.bytes.subspan(packet.network_offset, end - packet.network_offset);
}

}  // namespace

std::uint32_t compute_icrc(Bytes covered, std::size_t bth_offset, Network network) {
  return icrc_with(covered, bth_offset, network, kEveryMask);
}

std::optional<IcrcValues> icrc_values(const Packet& packet) {
  if (packet.icrc == Icrc::kNotChecked) return std::nullopt;
  const Bytes covered = covered_bytes(packet);
  return IcrcValues{load_native<std::uint32_t>(packet.bytes, packet.network_offset + covered.size()),
                    compute_icrc(covered, packet.upper_offset - packet.network_offset, packet.network)};
}

std::string icrc_mistake(const Packet& packet) {
  const auto values = icrc_values(packet);
  if (!values || values->stored == values->computed) return {};
  const auto [stored, computed] = *values;
  if (stored == 0) return "the ICRC is left at zero";
  if (stored == __builtin_bswap32(computed))
    return "the ICRC's bytes are in the wrong order (the least significant goes first)";
  if (stored == ~computed) return "the CRC's final inversion is missing";

  struct Slip {
    unsigned omitted;
    const char* text;
  };
  constexpr std::array<Slip, 8> kSlips{{
      {kTrafficClass, "the traffic class (DSCP, ECN, flow label) is not masked"},
      {kHopLimit, "the TTL or hop limit is not masked"},
      {kIpChecksum, "the IPv4 checksum is not masked"},
      {kUdpChecksum, "the UDP checksum is not masked"},
      {kBthByte, "byte 4 of the BTH is not masked"},
      {kLrh, "the eight leading 0xFF bytes are missing"},
      {kEveryMask & ~kLrh, "no variant field is masked"},
      {kEveryMask, "it is a plain CRC-32, with no leading 0xFF bytes and no field masked"},
  }};
  const Bytes covered = covered_bytes(packet);
  const std::size_t bth_offset = packet.upper_offset - packet.network_offset;
  for (const Slip& slip : kSlips) {
    if (stored == icrc_with(covered, bth_offset, packet.network, kEveryMask & ~slip.omitted)) return slip.text;
  }
  if (stored ==
      compute_icrc(covered.first(covered.size() - rare_fields(packet).pad_count), bth_offset, packet.network)) {
    return "the pad bytes are left out";
  }
  if (packet.network != Network::kIpv4) return {};
  std::vector<std::uint8_t> changed(covered.begin(), covered.end());
  for (const unsigned id : {0x0000U, 0xFFFFU}) {
    store_be(changed, 4, 2, id);
    if (stored == compute_icrc(changed, bth_offset, packet.network))
      return "the IPv4 identification is masked, or set after the ICRC was computed";
  }
  return {};
}

}  // namespace rocescope::wire
