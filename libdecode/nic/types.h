#pragma once

#include <boost/container/devector.hpp>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "libdecode/flow/position.h"
#include "libdecode/wire/packet.h"
#include "libdecode/wire/status.h"

// What passes between the software RDMA-IP and the world around it.
namespace rocescope::nic {

using flow::Position;
using flow::psn_at;
using wire::Operation;
using wire::WcStatus;

// Virtual time. A nanosecond is too coarse: an ACK takes 3.44 ns at 200 Gbit/s.
using Picoseconds = std::int64_t;
inline constexpr Picoseconds kNanosecond = 1000;
inline constexpr Picoseconds kMicrosecond = 1000 * kNanosecond;
inline constexpr Picoseconds kNever = INT64_MAX;

constexpr Picoseconds time_to_send(double bytes, double bits_per_second) {
  return static_cast<Picoseconds>(bytes * 8e12 / bits_per_second + 0.5);  // NOLINT(bugprone-incorrect-roundings)
}

// Unlike std::deque it takes no memory while empty, so that a thousand QPs stay in the cache.
template <typename Item>
using Fifo = boost::container::devector<Item>;

enum class Wrapper : std::uint8_t {
  kRequesterFrontend,
  kCompleterFrontend,
  kCompleterRetry,
  kResponderFrontend,
  kCcModule,
  kMmuWrapper,
};
std::string_view name_of(Wrapper wrapper);  // "requester_frontend"

struct Packet : wire::Packet {
  wire::RareFields rare;
  std::vector<std::uint8_t> payload;  // Empty if the NIC moves no data.
};

// The link's time that a packet takes, in bytes: with the Ethernet header, FCS, preamble and gap.
std::uint32_t bytes_on_link(const wire::Packet& packet);

struct WorkRequest {
  std::uint64_t id = 0;
  Operation operation = Operation::kWrite;
  std::uint32_t length = 0;
  std::uint64_t local_address = 0;
  std::optional<std::uint32_t> lkey;  // Without it, local memory is not checked.
  std::uint64_t remote_address = 0;
  std::uint32_t rkey = 0;
  std::optional<std::uint32_t> immediate;
  std::optional<std::uint32_t> invalidate;
  std::uint64_t swap_or_add = 0;
  std::uint64_t compare = 0;
  std::uint32_t srq = 0;  // XRC only.
  bool fence = false;
  std::uint64_t count = 1;  // It stands for this many equal requests, with consecutive ids.

  bool is_atomic() const { return operation == Operation::kCompareSwap || operation == Operation::kFetchAdd; }
  bool needs_response() const { return operation == Operation::kRead || is_atomic(); }
  bool needs_receive() const { return operation == Operation::kSend || immediate; }
};

struct ReceiveRequest {
  // From this count on, it stands for a program that posts receives as they are needed, and none is flushed.
  static constexpr std::uint64_t kEndless = 1ULL << 61;

  std::uint64_t id = 0;
  std::uint64_t address = 0;
  std::uint32_t length = 0;
  std::optional<std::uint32_t> lkey;
  std::uint64_t count = 1;
};

struct Completion {
  // kResponder is no CQE: it is the responder's own record of a request that it refused.
  enum class Queue : std::uint8_t { kSend, kReceive, kResponder };

  Picoseconds time = 0;
  std::uint32_t qpn = 0;
  Queue queue = Queue::kSend;
  std::uint64_t id = 0;
  Operation operation = Operation::kUnknown;
  WcStatus status = WcStatus::kSuccess;
  std::uint32_t length = 0;
  std::optional<std::uint32_t> immediate;
  std::optional<wire::ResponderFlag> flag;
};

}  // namespace rocescope::nic
