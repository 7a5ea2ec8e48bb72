#pragma once

#include <cstdint>

#include "libdecode/base/bytes.h"
#include "libdecode/base/time.h"

namespace rocescope::wire {

// The LINKTYPE_ numbers of pcap and pcapng. A file may hold any other value.
enum class LinkType : std::uint16_t {
  kNull = 0,
  kEthernet = 1,
  kRawBsd = 12,
  kRawOpenBsd = 14,
  kRaw = 101,
  kLoop = 108,
  kLinuxSll = 113,
  kErf = 197,
  kIpv4 = 228,
  kIpv6 = 229,
  kInfiniBand = 247,  // Starts at the LRH.
  kLinuxSll2 = 276,
};

using FrameNumber = std::uint64_t;  // From 1, as Wireshark counts.

// One captured frame. It borrows its bytes.
struct Frame {
  FrameNumber number = 0;
  Nanoseconds time = 0;
  Bytes bytes;
  std::uint32_t wire_length = 0;  // Before the snap length cut it.
  LinkType link = LinkType::kEthernet;
};

}  // namespace rocescope::wire
