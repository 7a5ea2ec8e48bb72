#include "libdecode/report/packet_text.h"

#include <fmt/core.h>
#include <fmt/format.h>

#include <vector>

#include "libdecode/wire/aeth.h"

namespace rocescope::report {

std::string fields_text(const wire::Segment& segment) {
  const wire::OpcodeInfo& info = segment.info();
  std::vector<std::string> parts;
  if (segment.payload_length > 0) parts.push_back(fmt::format("{} B", segment.payload_length));
  if (!segment.extensions_captured) {
    parts.emplace_back("headers cut off");
  } else if (info.has(wire::kReth | wire::kAtomicEth)) {
    parts.push_back(fmt::format("{} bytes at {:#x}, rkey {:#x}", segment.dma_length, segment.address, segment.rkey));
  } else if (info.has(wire::kAeth)) {
    parts.push_back(fmt::format("{}, MSN {}", wire::syndrome_text(segment.syndrome), segment.msn));
  } else if (info.has(wire::kIeth)) {
    parts.push_back(fmt::format("invalidates rkey {:#x}", segment.immediate));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string marks_text(std::uint16_t marks) {
  // NAKs and CNPs are named by their headers.
  constexpr std::array<std::pair<flow::Mark, std::string_view>, 10> kNames{{
      {flow::kRetransmission, "resent"},
      {flow::kTimeout, "after a timeout"},
      {flow::kImpliedNak, "implied NAK"},
      {flow::kGap, "PSNs missing before it"},
      {flow::kMissedByCapture, "only from the capture"},
      {flow::kDuplicate, "copy of an earlier frame"},
      {flow::kOutOfOrder, "out of order"},
      {flow::kCongestion, "ECN CE"},
      {flow::kBadIcrc, "bad ICRC"},
      {flow::kStray, "answers nothing that was sent"},
  }};
  std::vector<std::string_view> parts;
  for (const auto& [mark, name] : kNames) {
    if ((marks & mark) != 0) parts.push_back(name);
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace rocescope::report
