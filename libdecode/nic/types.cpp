#include "libdecode/nic/types.h"

#include <array>

#include "libdecode/wire/layers.h"

namespace rocescope::nic {

std::string_view name_of(Wrapper wrapper) {
  constexpr std::array<std::string_view, 6> kNames{"requester_frontend", "completer_frontend", "completer_retry",
                                                   "responder_frontend", "cc_module",          "mmu_wrapper"};
  return kNames.at(static_cast<std::size_t>(wrapper));
}

std::uint32_t bytes_on_link(const wire::Packet& packet) {
  constexpr std::size_t kPreambleGapAndFcs = 24;
  const bool udp = packet.network == wire::Network::kIpv4 || packet.network == wire::Network::kIpv6;
  return static_cast<std::uint32_t>(
      kPreambleGapAndFcs + wire::kEthernetSize + (packet.vlan != 0 ? wire::kVlanSize : 0) +
      (packet.network == wire::Network::kIpv4 ? wire::kIpv4Size : wire::kIpv6Size) + (udp ? wire::kUdpSize : 0) +
      wire::kBthSize + packet.info().header_bytes + (packet.payload_length + 3U) / 4 * 4 + wire::kIcrcSize);
}

}  // namespace rocescope::nic
