#include "app/gui/data/document.h"

#include <fmt/core.h>

#include "libdecode/report/timeline/packet_text.h"
#include "libdecode/wire/aeth.h"

namespace rocescope::gui {

std::string Fetched::name() const {
  if (bytes->empty()) return "unreadable";
  if (packet.kind != wire::Kind::kRdma || packet.info().operation != wire::Operation::kAck ||
      !packet.extensions_captured)
    return report::packet_name(packet);
  if (wire::is_ack(packet.syndrome)) return "ACK";
  return wire::is_rnr_nak(packet.syndrome) ? "RNR NAK" : "NAK";
}

std::string Fetched::title() const {
  return annotation && !bytes->empty() ? fmt::format("{}, PSN {}", name(), packet.psn.value()) : name();
}

std::string Fetched::details() const {
  if (bytes->empty()) return "the file changed after it was opened; reload it";
  std::string text = report::packet_details(packet);
  if (!annotation) return text;
  text += report::completion_text(*annotation);
  for (const std::string& first :
       {report::marks_text(annotation->marks), std::string(lost ? "lost after this tap" : "")}) {
    if (!first.empty()) text = text.empty() ? first : fmt::format("{}; {}", first, text);
  }
  return text;
}

Fetched Document::fetch(FrameRef where) const {
  const Tap& tap = *taps.at(where.tap);
  Fetched fetched;
  fetched.frame = tap.frames.read(where.frame, *fetched.bytes);
  fetched.packet = wire::decode(fetched.frame, inputs.decode);
  fetched.annotation = tap.timeline.annotation(where.frame);
  fetched.lost = std::ranges::binary_search(tap.lost, where.frame);
  return fetched;
}

Nanoseconds Document::time_of(FrameRef where) const {
  const Tap& tap = *taps.at(where.tap);
  const flow::Timeline::Entry* entry = tap.timeline.find(where.frame);
  return (entry != nullptr ? entry->time() : tap.frames.record(where.frame).time) - tap.origin;
}

std::optional<std::size_t> Document::connection_of(FrameRef where) const {
  const Tap& tap = *taps.at(where.tap);
  const flow::Timeline::Entry* entry = tap.timeline.find(where.frame);
  if (entry == nullptr || entry->half() >= tap.connection_of_half.size()) return std::nullopt;
  const std::uint32_t index = tap.connection_of_half[entry->half()];
  return index != Tap::kNoConnection ? std::optional<std::size_t>(index) : std::nullopt;
}

wire::Psn Document::first_psn(FrameRef where) const {
  const Fetched fetched = fetch(where);
  return fetched.packet.psn - fetched.annotation.value_or(flow::Annotation{}).position;
}

}  // namespace rocescope::gui
