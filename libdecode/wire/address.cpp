#include "libdecode/wire/address.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <array>

#include "libdecode/base/text.h"

namespace rocescope::wire {

std::optional<Address> Address::parse(std::string_view text) {
  const std::string bare = lower_case(text.substr(0, text.find('%')));
  if (bare.starts_with("lid:")) {
    const auto number = parse_number(std::string_view(bare).substr(4));
    if (!number || *number > 0xFFFF) return std::nullopt;
    return lid(static_cast<std::uint16_t>(*number));
  }
  std::array<std::uint8_t, 16> bytes{};
  if (inet_pton(AF_INET, bare.c_str(), bytes.data()) == 1) return ipv4(load_be32(bytes, 0));
  if (inet_pton(AF_INET6, bare.c_str(), bytes.data()) == 1) return ipv6(bytes, 0);
  return std::nullopt;
}

std::string Address::text() const {
  if (is_lid()) return fmt::format("lid:{}", low & kValueMask);
  if (is_ipv4()) return fmt::format("{}.{}.{}.{}", low >> 24 & 0xFF, low >> 16 & 0xFF, low >> 8 & 0xFF, low & 0xFF);
  std::array<std::uint8_t, 16> bytes{};
  store_be(bytes, 0, 8, high);
  store_be(bytes, 8, 8, low);
  std::array<char, INET6_ADDRSTRLEN> buffer{};
  return inet_ntop(AF_INET6, bytes.data(), buffer.data(), buffer.size());
}

std::string Endpoint::text() const {
  return qpn ? fmt::format("{} QP {:#x}", host.text(), *qpn) : host.text() + " QP ?";
}

std::string mac_text(std::uint64_t mac) {
  std::string text;
  for (int shift = 40; shift >= 0; shift -= 8) text += fmt::format("{:02x}:", mac >> shift & 0xFF);
  text.pop_back();
  return text;
}

}  // namespace rocescope::wire
