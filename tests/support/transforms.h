#pragma once

#include <functional>
#include <string>

#include "tests/support/recording.h"

// What capture set-ups do to frames.
namespace rocescope::test {

// Each frame behind an Ethernet header, an IPv4 header of this protocol, and `header`.
Recording tunnelled(Recording recording, std::uint8_t protocol, const std::string& header);
Recording in_vxlan(Recording recording);
Recording in_geneve(Recording recording);  // With an option.
Recording in_erspan(Recording recording, int type);
Recording snapped(Recording recording, std::size_t length);
Recording with_trailer(Recording recording);
// Every frame `times` times, each copy `delay` after the one before.
Recording mirrored(const Recording& recording, Nanoseconds delay, int times = 2);

// A capture tool with several queues, each of which is emptied every `period` or so.
struct Queues {
  enum class By : std::uint8_t { kSender, kPacket };
  By by = By::kSender;
  Nanoseconds period = 2 * kMillisecond;
  bool stamps_late = false;  // When a queue is emptied, not when a frame arrives.
  unsigned seed = 0;
};
Recording batched(Recording recording, const Queues& queues);
Recording with_coarse_clock(Recording recording, Nanoseconds tick);
Recording thinned(Recording recording, double share_removed, unsigned seed);
Recording sliced(const Recording& recording, std::size_t from, std::size_t to);
Recording only_from(Recording recording, const wire::Address& host);
Recording shifted(Recording recording, Nanoseconds offset, double drift_ppm = 0);

// These keep every good ICRC good.
Recording edited(Recording recording, const std::function<void(const wire::Packet&, std::span<std::uint8_t>)>& edit);
Recording with_source_port(Recording recording, const std::function<std::uint16_t(const wire::Packet&)>& port);
Recording without_ip_ids(Recording recording);

std::string bytes_of(std::initializer_list<int> values);

}  // namespace rocescope::test
