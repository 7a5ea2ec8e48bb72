#include "libdecode/diagnose/content_notes.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include "libdecode/wire/text.h"

namespace rocescope::diagnose {
namespace {

using wire::counted;
using wire::Kind;

Finding note(std::string cause, std::vector<FrameNumber> frames, std::string summary, std::string next_step = {}) {
  return {std::move(cause), Severity::kNote, std::move(frames), std::move(summary), std::move(next_step)};
}

std::string contents_text(const CaptureReport& report) {
  std::vector<std::string> parts;
  parts.reserve(report.contents.size());
  for (const auto& [name, count] : report.contents) parts.push_back(fmt::format("{} {}", count, name));
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace

void add_content_notes(const flow::Census& census, const CaptureReport& report, std::vector<Finding>& notes) {
  const auto add = [&](Kind kind, const char* cause, std::string_view what, const char* advice) {
    if (census.count(kind) == 0) return;
    notes.push_back(note(cause, {census.first_of_kind[static_cast<std::size_t>(kind)]},
                         fmt::format("{} {}", counted(census.count(kind), "packet"), what), advice));
  };
  add(Kind::kMalformed, "malformed_packets",
      "addressed as RDMA had an impossible length or header version, and went unused.", "");
  add(Kind::kCutShort, "snap_length_too_short", "ended inside the transport header, and went unused.",
      "Capture with a snap length of at least 128 bytes, or 200 inside a tunnel.");
  add(Kind::kIwarp, "iwarp", "opened iWARP connections. That is RDMA over TCP, which rocescope does not follow.",
      "Use Wireshark's TCP analysis.");
  add(Kind::kUltraEthernet, "ultra_ethernet",
      "went to the Ultra Ethernet port. That is another transport, which rocescope does not follow.", "");

  std::uint64_t not_followed = 0;
  std::vector<std::string> opcodes;
  for (const auto& [opcode, count] : census.not_followed) {
    not_followed += count;
    if (opcodes.size() < 8) opcodes.push_back(fmt::format("{:#04x}", opcode));
  }
  if (not_followed > 0) {
    notes.push_back(note(
        "opcodes_not_followed", {},
        fmt::format(
            "{} with vendor, reserved or RD opcodes ({}) were counted and not followed. Mellanox DC uses the RD ones.",
            counted(not_followed, "packet"), fmt::join(opcodes, ", "))));
  }
  if (report.rdma_packets == 0 && census.count(Kind::kCutShort) == 0) {
    notes.push_back(note("no_rdma", {},
                         report.packets == 0 ? "The capture holds no packets."
                                             : fmt::format("The capture holds no RoCE or InfiniBand traffic, only: {}.",
                                                           contents_text(report)),
                         "RoCE bypasses the kernel, so an ordinary tcpdump does not see it. Capture on the RDMA device "
                         "(tcpdump -i mlx5_0) or on a switch mirror port. "
                         "If RoCE uses another UDP port than 4791, give it with --udp-port."));
  }
  if (census.beyond_limit > 0) {
    notes.push_back({"too_many_connections",
                     Severity::kWarning,
                     {},
                     fmt::format("{} belong to connections beyond the limit of {}, and were only counted.",
                                 counted(census.beyond_limit, "packet"), flow::Tracker::kMostHalves / 2),
                     "Split the capture by host."});
  }
}

}  // namespace rocescope::diagnose
