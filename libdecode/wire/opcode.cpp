#include "libdecode/wire/opcode.h"

#include <fmt/core.h>

#include <algorithm>

namespace rocescope::wire {

std::string_view service_name(Service service) {
  constexpr std::array<std::string_view, 7> kNames{"RC", "UC", "RD", "UD", "CNP", "XRC", "vendor"};
  return kNames.at(static_cast<std::size_t>(service));
}

std::string_view operation_name(Operation operation) {
  constexpr std::array<std::string_view, 13> kNames{
      "request",      "SEND",   "WRITE",         "READ", "COMPARE_SWAP", "FETCH_ADD", "FLUSH",
      "ATOMIC_WRITE", "RESYNC", "READ response", "ACK",  "atomic ACK",   "CNP"};
  return kNames.at(static_cast<std::size_t>(operation));
}

std::string opcode_name(std::uint8_t opcode) {
  const OpcodeInfo& info = opcode_info(opcode);
  if (info.operation == Operation::kCnp) return "CNP";
  if (info.operation == Operation::kUnknown) {
    return fmt::format("{} opcode {:#04x}", info.service == Service::kVendor ? "vendor" : "reserved", opcode);
  }
  const auto* row =
      std::ranges::find(detail::kOperations, static_cast<Opcode>(opcode & 0x1F), &detail::OperationRow::code);
  return fmt::format("{} {}", service_name(info.service), row->name);
}

}  // namespace rocescope::wire
