#include "libdecode/diagnose/run/content_notes.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "libdecode/base/text.h"
#include "libdecode/diagnose/connection/case.h"
#include "libdecode/flow/tracker.h"

namespace rocescope::diagnose {
namespace {

using flow::Census;
using wire::Kind;

std::vector<FrameNumber> first_frame_of(const Census& census, Kind kind) {
  if (census.count(kind) == 0) return {};
  return {census.first_of_kind[static_cast<std::size_t>(kind)]};
}

// The lengths count from the start of the frame, so they hold for this capture's tags and tunnels.
void add_cut_notes(const Census& census, std::vector<Finding>& notes) {
  constexpr std::size_t kAethSize = 4;
  const flow::Cuts& cuts = census.cuts;
  const std::uint64_t without_bth = census.count(Kind::kCutShort);
  if (cuts.syndromes + without_bth == 0) return;
  const std::string needed =
      fmt::format("Syndromes need a snap length of {} bytes here.", cuts.deepest_bth + wire::kBthSize + kAethSize);
  const std::string advice = fmt::format(
      "Capture again with -s {} or more, which keeps every transport header. If a mirror cuts the frames, "
      "raise its truncation size.",
      std::max<std::size_t>(128, cuts.deepest_bth + wire::kLongestHeaders));
  if (cuts.syndromes > 0) {
    notes.push_back({Cause::kSyndromesHidden,
                     Severity::kWarning,
                     {cuts.first_syndrome},
                     fmt::format("The snap length cuts off the syndrome (AETH) of {}, so a NAK looks like an ACK and a "
                                 "connection that failed may look healthy. {}",
                                 counted(cuts.syndromes, "acknowledgement"), needed),
                     advice});
  }
  if (without_bth == 0) return;
  // Beside packets that could be followed, these may be the NAKs of their connections.
  const bool hides_answers = cuts.syndromes == 0 && census.count(Kind::kRdma) > 0;
  notes.push_back({hides_answers ? Cause::kSyndromesHidden : Cause::kSnapLengthTooShort, Severity::kWarning,
                   first_frame_of(census, Kind::kCutShort),
                   fmt::format("{} ended inside the transport header, and went unused: any may be a NAK. {}",
                               counted(without_bth, "packet"), needed),
                   advice});
}

void add_kind_notes(const Census& census, std::vector<Finding>& notes) {
  const auto add = [&](Kind kind, Cause cause, std::string_view what, const char* advice) {
    if (census.count(kind) == 0) return;
    notes.push_back(note(cause, first_frame_of(census, kind),
                         fmt::format("{} {}", counted(census.count(kind), "packet"), what), advice));
  };
  add(Kind::kMalformed, Cause::kMalformedPackets,
      "addressed as RDMA had an impossible length or header version, and went unused.", "");
  add(Kind::kIwarp, Cause::kIwarp, "opened iWARP connections. That is RDMA over TCP, which rocescope does not follow.",
      "Use Wireshark's TCP analysis.");
  add(Kind::kUltraEthernet, Cause::kUltraEthernet,
      "went to the Ultra Ethernet port. That is another transport, which rocescope does not follow.", "");
  add(Kind::kSflow, Cause::kSflow,
      "carried sFlow: a switch's counters and samples of its traffic. Samples leave out most of a connection's "
      "packets, so rocescope does not open them.",
      "Mirror the host's switch port in both directions (SPAN or ERSPAN) without sampling, or capture on the host's "
      "RDMA device. sflowtool prints the samples and the ports' discard counters.");
}

void add_opcode_notes(const Census& census, std::vector<Finding>& notes) {
  std::uint64_t mrc = census.count(Kind::kMrc);
  std::uint64_t others = 0;
  std::vector<std::string> opcodes;
  for (const auto& [opcode, count] : census.not_followed) {
    (wire::is_mrc_opcode(opcode) ? mrc : others) += count;
    if (!wire::is_mrc_opcode(opcode) && opcodes.size() < 8) opcodes.push_back(fmt::format("{:#04x}", opcode));
  }
  if (mrc > 0) {
    notes.push_back(note(
        Cause::kMrc, first_frame_of(census, Kind::kMrc),
        fmt::format("{} the vendor opcodes of Multipath RC (MRC). That transport has RoCE's BTH and its own "
                    "acknowledgements, which rocescope does not follow: no verdict covers this traffic.",
                    counted(mrc, "packet has", "packets have")),
        "Read the NIC's MRC counters and the job's log (rocescope explain --log FILE), or repeat the run over RC and "
        "capture that."));
  }
  if (others > 0) {
    notes.push_back(note(
        Cause::kOpcodesNotFollowed, {},
        fmt::format(
            "{} with vendor, reserved or RD opcodes ({}) were counted and not followed. Mellanox DC uses the RD ones.",
            counted(others, "packet"), fmt::join(opcodes, ", "))));
  }
}

std::string advice_without_rdma(const Census& census) {
  if (census.count(Kind::kMrc) + census.count(Kind::kSflow) > 0) return {};  // Their own notes advise.
  if (census.cuts.outer_headers > 0) {
    return fmt::format(
        "Capture again with -s 256 or more: the snap length ends {} before the point where RoCE would show.",
        counted(census.cuts.outer_headers, "frame"));
  }
  return "RoCE bypasses the kernel, so an ordinary tcpdump does not see it. Capture on a switch mirror port, or on the "
         "RDMA device (tcpdump -i mlx5_0) if tcpdump -D lists it: Debian 12's does not. "
         "If RoCE uses another UDP port than 4791, give it with --udp-port.";
}

Finding no_rdma(const Census& census, const CaptureReport& report) {
  std::vector<std::string> parts;
  parts.reserve(report.contents.size());
  for (const auto& [name, count] : report.contents) parts.push_back(fmt::format("{} {}", count, name));
  const bool unseen = census.cuts.outer_headers + census.count(Kind::kSflow) > 0;
  return note(Cause::kNoRdma, {},
              report.packets == 0 ? "The capture holds no packets."
                                  : fmt::format("The capture {} no RoCE or InfiniBand traffic, only: {}.",
                                                unseen ? "shows" : "holds", fmt::join(parts, ", ")),
              advice_without_rdma(census));
}

}  // namespace

Finding note(Cause cause, std::vector<FrameNumber> frames, std::string summary, std::string next_step) {
  return {cause, Severity::kNote, tidy(std::move(frames)), std::move(summary), std::move(next_step)};
}

void add_content_notes(const Census& census, const CaptureReport& report, std::vector<Finding>& notes) {
  add_cut_notes(census, notes);
  add_kind_notes(census, notes);
  add_opcode_notes(census, notes);
  if (report.rdma_packets == 0 && census.count(Kind::kCutShort) == 0) notes.push_back(no_rdma(census, report));
  if (census.beyond_limit > 0) {
    notes.push_back({Cause::kTooManyConnections,
                     Severity::kWarning,
                     {},
                     fmt::format("{} belong to connections beyond the limit of {}, and were only counted.",
                                 counted(census.beyond_limit, "packet"), flow::Tracker::kMostHalves / 2),
                     "Split the capture by host."});
  }
}

const Finding* hidden_syndromes(const CaptureReport& capture) {
  const auto found = std::ranges::find(capture.findings, Cause::kSyndromesHidden, &Finding::cause);
  return found == capture.findings.end() ? nullptr : &*found;
}

}  // namespace rocescope::diagnose
