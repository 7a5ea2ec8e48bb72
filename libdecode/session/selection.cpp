#include "libdecode/session/selection.h"

#include <algorithm>
#include <set>

namespace rocescope::session {
namespace {

bool has_end_and_frame(const ConnectionReport& connection, const flow::Timeline& timeline, const Wish& wish) {
  if (wish.frame) {
    const flow::Timeline::Entry* entry = timeline.find(*wish.frame);
    if (entry == nullptr || std::ranges::count(diagnose::halves_of(connection), entry->half()) == 0) return false;
  }
  return has_end(connection, wish);
}

// The frames that show the cause on this connection, or without one its verdict. Empty if it lacks that cause.
std::optional<std::vector<FrameNumber>> evidence_of(const CaptureReport& capture, std::size_t index, const Wish& wish) {
  const ConnectionReport& connection = capture.connections[index];
  if (connection.verdict && (!wish.cause || name_of(connection.verdict->cause) == wish.cause))
    return connection.verdict->frames;
  if (!wish.cause) return std::vector<FrameNumber>();
  for (const Finding& finding : connection.findings) {
    if (name_of(finding.cause) == wish.cause) return finding.frames;
  }
  for (const Finding& finding : capture.findings) {
    if (name_of(finding.cause) == wish.cause && std::ranges::count(finding.connections, index) > 0)
      return connection.verdict ? connection.verdict->frames : finding.frames;
  }
  return std::nullopt;
}

std::vector<std::uint32_t> frames_of(const ConnectionReport& connection, const std::set<FrameNumber>& evidence,
                                     const flow::Timeline& timeline, const diagnose::CmExchanges& exchanges,
                                     const Wish& wish) {
  std::vector<std::uint32_t> frames = timeline.frames_of(diagnose::halves_of(connection));
  if (wish.margin) {
    // One unbroken stretch, since a gap would look like loss. Without evidence, it is the end.
    auto first = evidence.empty() ? frames.end() : std::ranges::lower_bound(frames, *evidence.begin());
    auto last = evidence.empty() ? frames.end() : std::ranges::upper_bound(frames, *evidence.rbegin());
    const auto margin = static_cast<std::ptrdiff_t>(*wish.margin);
    first -= std::min(margin, first - frames.begin());
    last += std::min(margin, frames.end() - last);
    frames = std::vector(first, last);
  }
  std::ranges::copy(exchanges.frames_of(connection), std::back_inserter(frames));
  for (const FrameNumber frame : evidence) {
    if (timeline.find(frame) == nullptr) frames.push_back(static_cast<std::uint32_t>(frame));
  }
  std::ranges::sort(frames);
  frames.erase(std::unique(frames.begin(), frames.end()), frames.end());
  return frames;
}

}  // namespace

bool has_end(const ConnectionReport& connection, const Wish& wish) {
  return std::ranges::any_of(connection.ends, [&](const wire::Endpoint& end) {
    return (!wish.qpn || end.qpn == wish.qpn) && (!wish.host || end.host == wish.host);
  });
}

Selection select_frames(const CaptureReport& capture, const flow::Timeline& timeline,
                        const diagnose::CmExchanges& exchanges, const Wish& wish) {
  for (const std::size_t index : capture.worst_first()) {
    const ConnectionReport& connection = capture.connections[index];
    if (!has_end_and_frame(connection, timeline, wish)) continue;
    const auto frames = evidence_of(capture, index, wish);
    if (!frames) continue;
    const std::set<FrameNumber> evidence =
        wish.frame && wish.margin ? std::set{*wish.frame} : std::set(frames->begin(), frames->end());
    return {&connection, frames_of(connection, evidence, timeline, exchanges, wish)};
  }
  if (wish.qpn || wish.host || wish.frame) return {};
  std::set<std::uint32_t> frames;
  for (const Finding& finding : capture.findings) {
    if (name_of(finding.cause) == wish.cause) frames.insert(finding.frames.begin(), finding.frames.end());
  }
  return {nullptr, {frames.begin(), frames.end()}};
}

}  // namespace rocescope::session
