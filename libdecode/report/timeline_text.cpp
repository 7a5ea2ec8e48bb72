#include "libdecode/report/timeline_text.h"

#include <fmt/core.h>

#include <algorithm>

#include "libdecode/report/packet_text.h"
#include "libdecode/report/text.h"
#include "libdecode/wire/text.h"

namespace rocescope::report {
namespace {

std::string meaning_of(const wire::Segment& segment, const flow::Annotation& annotation, const Page& page) {
  constexpr unsigned kHarmless = flow::kMissedByCapture | flow::kDuplicate | flow::kOutOfOrder;
  std::string text = fields_text(segment);
  if ((annotation.marks & (flow::kNak | flow::kRnr)) != 0) text = page.inked(Ink::kRed, text);
  if (annotation.span > 1) text += fmt::format(", {} PSNs", annotation.span);
  if (annotation.answers != 0) text += fmt::format("; completes frame {}", annotation.answers);
  if (annotation.round_trip >= 0) text += " in " + wire::duration_text(annotation.round_trip);
  const std::string marks = marks_text(annotation.marks);
  if (marks.empty()) return text;
  return fmt::format("{}{}{}", text, text.empty() ? "" : " ",
                     page.inked((annotation.marks & kHarmless) != 0 ? Ink::kFaint : Ink::kYellow, "[" + marks + "]"));
}

}  // namespace

void write_timeline(const diagnose::CaptureReport& capture, const diagnose::ConnectionReport& connection,
                    const flow::Timeline& timeline, Page& page) {
  page.line(fmt::format("A = {}   B = {}   * = evidence for the verdict", connection.ends[0].text(),
                        connection.ends[1].text()));
  page.line(page.inked(Ink::kBold, fmt::format("{:>8}  {:>12}  {:<4}  {:<23} {:>8}  {}", "Frame", "Seconds", "Way",
                                               "Packet", "PSN", "Meaning")));
  const std::vector<wire::FrameNumber> evidence =
      connection.verdict ? connection.verdict->frames : std::vector<wire::FrameNumber>{};
  std::vector<flow::HalfId> halves;
  for (const auto& direction : connection.directions) {
    if (direction) halves.push_back(direction->half);
  }
  const auto& forward = connection.directions[0];
  for (const wire::FrameNumber frame : timeline.frames_of(halves)) {
    const wire::Segment& segment = timeline.segment(frame);
    const flow::Annotation annotation = timeline.annotation(frame).value_or(flow::Annotation{});
    const std::string opcode = wire::opcode_name(segment.opcode);
    page.line(fmt::format("{:>8}{} {:>12.6f}  {}  {:<23} {:>8}  {}", segment.frame,
                          std::ranges::binary_search(evidence, segment.frame) ? '*' : ' ',
                          static_cast<double>(segment.time - capture.first_time) / wire::kSecond,
                          forward && forward->half == annotation.half ? "A->B" : "A<-B",
                          opcode.substr(opcode.find(' ') + 1), segment.psn.value(),
                          meaning_of(segment, annotation, page)));
  }
  page.line();
  write_connection(capture, connection, Detail::kEverything, page);
}

}  // namespace rocescope::report
