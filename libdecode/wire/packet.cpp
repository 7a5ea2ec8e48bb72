#include "libdecode/wire/packet.h"

#include <algorithm>
#include <array>

namespace rocescope::wire {

std::string_view name_of(Kind kind) {
  constexpr std::array<std::string_view, kKindCount> kNames{"RDMA",
                                                            "malformed RDMA",
                                                            "RDMA cut inside the BTH",
                                                            "pause",
                                                            "ARP",
                                                            "ICMP",
                                                            "iWARP",
                                                            "Ultra Ethernet",
                                                            "MRC",
                                                            "sFlow",
                                                            "TCP",
                                                            "UDP",
                                                            "other IP",
                                                            "other",
                                                            "unsupported link type"};
  return kNames.at(static_cast<std::size_t>(kind));
}

std::string_view name_of(Network network) {
  constexpr std::array<std::string_view, 4> kNames{"RoCEv2/IPv4", "RoCEv2/IPv6", "RoCEv1", "InfiniBand"};
  return kNames.at(static_cast<std::size_t>(network));
}

RareFields rare_fields(const Packet& packet) {
  const Bytes bth = packet.upper();
  if (bth.size() < kBthSize) return {};
  RareFields fields{.solicited = (bth[1] & 0x80) != 0,
                    .migrated = (bth[1] & 0x40) != 0,
                    .fecn = (bth[4] & 0x80) != 0,
                    .becn = (bth[4] & 0x40) != 0,
                    .pad_count = static_cast<std::uint8_t>(bth[1] >> 4 & 3),
                    .version = static_cast<std::uint8_t>(bth[1] & 0x0F),
                    .pkey = load_be16(bth, 2),
                    .reserved = static_cast<std::uint16_t>((bth[4] & 0x3F) << 8 | (bth[8] & 0x7F))};
  if (!packet.extensions_captured) return fields;
  const OpcodeInfo& info = packet.info();
  const auto at = [&](Header header) { return bth.subspan(kBthSize + info.offset_of(header)); };
  if (info.has(kRdeth)) fields.ee_context = load_be24(at(kRdeth), 1);
  if (info.has(kXrceth)) fields.xrc_srq = load_be24(at(kXrceth), 1);
  if (info.has(kFeth)) fields.flush = load_be32(at(kFeth), 0);
  if (info.has(kAtomicAckEth)) fields.original_value = load_be64(at(kAtomicAckEth), 0);
  if (info.has(kDeth)) {
    fields.qkey = load_be32(at(kDeth), 0);
    fields.source_qp = load_be24(at(kDeth), 5);
  }
  if (info.has(kAtomicEth)) {
    fields.swap_or_add = load_be64(at(kAtomicEth), 12);
    fields.compare = load_be64(at(kAtomicEth), 20);
  }
  return fields;
}

Bytes captured_payload(const Packet& packet) {
  if (!packet.extensions_captured) return {};
  const Bytes rest = packet.upper().subspan(kBthSize + packet.info().header_bytes);
  return rest.first(std::min<std::size_t>(rest.size(), packet.payload_length));
}

}  // namespace rocescope::wire
