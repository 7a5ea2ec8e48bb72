#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace rocescope::wire {

// The first six values are bits 7-5 of an opcode.
enum class Service : std::uint8_t { kRc, kUc, kRd, kUd, kCnp, kXrc, kVendor };

// What a packet is part of. kUnknown is a reserved or vendor opcode.
enum class Operation : std::uint8_t {
  kUnknown,
  kSend,
  kWrite,
  kRead,
  kCompareSwap,
  kFetchAdd,
  kFlush,
  kAtomicWrite,
  kResync,
  kReadResponse,
  kAck,
  kAtomicAck,
  kCnp,
};

// Extension headers, as bits in wire order.
enum Header : std::uint16_t {
  kRdeth = 1 << 0,
  kDeth = 1 << 1,
  kXrceth = 1 << 2,
  kFeth = 1 << 3,
  kReth = 1 << 4,
  kAtomicEth = 1 << 5,
  kAeth = 1 << 6,
  kAtomicAckEth = 1 << 7,
  kImmDt = 1 << 8,
  kIeth = 1 << 9,
};

struct HeaderInfo {
  Header header;
  std::uint8_t size;
  std::string_view name;
};
inline constexpr std::array<HeaderInfo, 10> kHeaders{{
    {kRdeth, 4, "RDETH"},
    {kDeth, 8, "DETH"},
    {kXrceth, 4, "XRCETH"},
    {kFeth, 4, "FETH"},
    {kReth, 16, "RETH"},
    {kAtomicEth, 28, "AtomicETH"},
    {kAeth, 4, "AETH"},
    {kAtomicAckEth, 8, "AtomicAckETH"},
    {kImmDt, 4, "ImmDt"},
    {kIeth, 4, "IETH"},
}};
inline constexpr std::size_t kBthSize = 12;
inline constexpr std::size_t kIcrcSize = 4;

// A packet's place in its message; kOnly is both first and last.
enum Place : std::uint8_t { kMiddle = 0, kFirst = 1, kLast = 2, kOnly = 3 };

struct OpcodeInfo {
  Service service = Service::kVendor;
  Operation operation = Operation::kUnknown;
  Place place = kOnly;
  bool payload = true;
  std::uint16_t headers = 0;
  std::uint8_t header_bytes = 0;  // Of all extension headers.
  std::uint8_t main_offset = 0;   // Where the RETH, AtomicETH or AETH starts, after the BTH.

  constexpr bool has(unsigned header) const { return (headers & header) != 0; }
  constexpr bool starts_message() const { return (place & kFirst) != 0; }
  constexpr bool ends_message() const { return (place & kLast) != 0; }
  constexpr bool is_request() const { return operation >= Operation::kSend && operation <= Operation::kResync; }
  constexpr bool is_response() const {
    return operation >= Operation::kReadResponse && operation <= Operation::kAtomicAck;
  }
  constexpr bool is_atomic() const { return has(kAtomicEth); }
  // An ACK does not complete these: each needs a response of its own.
  constexpr bool needs_response() const {
    return operation >= Operation::kRead && operation <= Operation::kAtomicWrite;
  }
  constexpr bool needs_receive() const { return operation == Operation::kSend || has(kImmDt); }
  constexpr bool is_reliable() const { return service == Service::kRc || service == Service::kXrc; }
  // Where a header that the opcode has starts, after the BTH.
  constexpr std::size_t offset_of(Header header) const {
    std::size_t offset = 0;
    for (const HeaderInfo& earlier : kHeaders) {
      if (earlier.header < header && has(earlier.header)) offset += earlier.size;
    }
    return offset;
  }
};

// Bits 4-0 of an opcode, which are also the RC opcodes.
enum Opcode : std::uint8_t {
  kSendFirst = 0x00,
  kSendMiddle,
  kSendLast,
  kSendLastImm,
  kSendOnly,
  kSendOnlyImm,
  kWriteFirst,
  kWriteMiddle,
  kWriteLast,
  kWriteLastImm,
  kWriteOnly,
  kWriteOnlyImm,
  kReadRequest,
  kReadResponseFirst,
  kReadResponseMiddle,
  kReadResponseLast,
  kReadResponseOnly,
  kAcknowledge,
  kAtomicAcknowledge,
  kCompareSwap,
  kFetchAdd,
  kResync,
  kSendLastInv,
  kSendOnlyInv,
  kFlush = 0x1C,
  kAtomicWrite,
};
inline constexpr std::uint8_t kNativeCnpOpcode = 0x80;
inline constexpr std::uint8_t kCnpOpcode = 0x81;

// The BTH and the extension headers of an XRC atomic, which has the longest of all that are followed.
inline constexpr std::size_t kLongestHeaders = kBthSize + 32;

// The vendor opcodes that Multipath RC uses.
constexpr bool is_mrc_opcode(std::uint8_t opcode) {
  return (opcode >= 0xC6 && opcode <= 0xCB) || opcode == 0xD1 || opcode == 0xD8 || opcode == 0xD9 ||
         (opcode >= 0xDC && opcode <= 0xDE);
}

constexpr std::uint8_t opcode_for(Service service, Opcode operation) {
  return static_cast<std::uint8_t>(static_cast<unsigned>(service) << 5 | operation);
}

namespace detail {

constexpr unsigned bit(Service service) { return 1U << static_cast<unsigned>(service); }
inline constexpr unsigned kRcXrc = bit(Service::kRc) | bit(Service::kXrc);
inline constexpr unsigned kReliable = kRcXrc | bit(Service::kRd);
inline constexpr unsigned kConnected = kReliable | bit(Service::kUc);
inline constexpr unsigned kAll = kConnected | bit(Service::kUd);

struct OperationRow {
  Opcode code;
  std::string_view name;
  Operation operation;
  Place place;
  std::uint16_t headers;
  bool payload;
  unsigned services;
};

inline constexpr std::array<OperationRow, 26> kOperations{{
    {kSendFirst, "SEND_FIRST", Operation::kSend, kFirst, 0, true, kConnected},
    {kSendMiddle, "SEND_MIDDLE", Operation::kSend, kMiddle, 0, true, kConnected},
    {kSendLast, "SEND_LAST", Operation::kSend, kLast, 0, true, kConnected},
    {kSendLastImm, "SEND_LAST_WITH_IMM", Operation::kSend, kLast, kImmDt, true, kConnected},
    {kSendOnly, "SEND_ONLY", Operation::kSend, kOnly, 0, true, kAll},
    {kSendOnlyImm, "SEND_ONLY_WITH_IMM", Operation::kSend, kOnly, kImmDt, true, kAll},
    {kWriteFirst, "WRITE_FIRST", Operation::kWrite, kFirst, kReth, true, kConnected},
    {kWriteMiddle, "WRITE_MIDDLE", Operation::kWrite, kMiddle, 0, true, kConnected},
    {kWriteLast, "WRITE_LAST", Operation::kWrite, kLast, 0, true, kConnected},
    {kWriteLastImm, "WRITE_LAST_WITH_IMM", Operation::kWrite, kLast, kImmDt, true, kConnected},
    {kWriteOnly, "WRITE_ONLY", Operation::kWrite, kOnly, kReth, true, kConnected},
    {kWriteOnlyImm, "WRITE_ONLY_WITH_IMM", Operation::kWrite, kOnly, kReth | kImmDt, true, kConnected},
    {kReadRequest, "READ_REQUEST", Operation::kRead, kOnly, kReth, false, kReliable},
    {kReadResponseFirst, "READ_RESPONSE_FIRST", Operation::kReadResponse, kFirst, kAeth, true, kReliable},
    {kReadResponseMiddle, "READ_RESPONSE_MIDDLE", Operation::kReadResponse, kMiddle, 0, true, kReliable},
    {kReadResponseLast, "READ_RESPONSE_LAST", Operation::kReadResponse, kLast, kAeth, true, kReliable},
    {kReadResponseOnly, "READ_RESPONSE_ONLY", Operation::kReadResponse, kOnly, kAeth, true, kReliable},
    {kAcknowledge, "ACKNOWLEDGE", Operation::kAck, kOnly, kAeth, false, kReliable},
    {kAtomicAcknowledge, "ATOMIC_ACKNOWLEDGE", Operation::kAtomicAck, kOnly, kAeth | kAtomicAckEth, false, kReliable},
    {kCompareSwap, "COMPARE_SWAP", Operation::kCompareSwap, kOnly, kAtomicEth, false, kReliable},
    {kFetchAdd, "FETCH_ADD", Operation::kFetchAdd, kOnly, kAtomicEth, false, kReliable},
    {kResync, "RESYNC", Operation::kResync, kOnly, 0, false, bit(Service::kRd)},
    {kSendLastInv, "SEND_LAST_WITH_INV", Operation::kSend, kLast, kIeth, true, kRcXrc},
    {kSendOnlyInv, "SEND_ONLY_WITH_INV", Operation::kSend, kOnly, kIeth, true, kRcXrc},
    {kFlush, "FLUSH", Operation::kFlush, kOnly, kFeth | kReth, false, kRcXrc},
    {kAtomicWrite, "ATOMIC_WRITE", Operation::kAtomicWrite, kOnly, kReth, true, kRcXrc},
}};

constexpr unsigned service_headers(Service service, bool request) {
  if (service == Service::kRd) return request ? kRdeth | kDeth : unsigned{kRdeth};
  if (service == Service::kUd) return kDeth;
  return service == Service::kXrc && request ? unsigned{kXrceth} : 0U;
}

constexpr std::array<OpcodeInfo, 256> make_opcode_table() {
  std::array<OpcodeInfo, 256> table{};
  for (unsigned code = 0; code < 0xC0; ++code) table[code].service = static_cast<Service>(code >> 5);
  table[kNativeCnpOpcode].operation = table[kCnpOpcode].operation = Operation::kCnp;
  for (const OperationRow& row : kOperations) {
    for (const Service service : {Service::kRc, Service::kUc, Service::kRd, Service::kUd, Service::kXrc}) {
      if ((row.services & bit(service)) == 0) continue;
      OpcodeInfo& info = table[opcode_for(service, row.code)];
      info = {service, row.operation, row.place, row.payload};
      info.headers = static_cast<std::uint16_t>(row.headers | service_headers(service, info.is_request()));
      info.main_offset = static_cast<std::uint8_t>(info.offset_of(kReth));
      info.header_bytes =
          static_cast<std::uint8_t>(info.offset_of(kIeth) + (info.has(kIeth) ? kHeaders.back().size : 0));
    }
  }
  return table;
}

inline constexpr std::array<OpcodeInfo, 256> kOpcodeTable = make_opcode_table();

}  // namespace detail

constexpr const OpcodeInfo& opcode_info(std::uint8_t opcode) { return detail::kOpcodeTable[opcode]; }

std::string_view service_name(Service service);        // "RC"
std::string_view operation_name(Operation operation);  // "WRITE"
std::string opcode_name(std::uint8_t opcode);          // "RC WRITE_FIRST"

}  // namespace rocescope::wire
