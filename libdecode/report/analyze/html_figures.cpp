#include "libdecode/report/analyze/html_figures.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "libdecode/base/text.h"
#include "libdecode/report/junit.h"
#include "libdecode/report/timeline/packet_text.h"

namespace rocescope::report {
namespace {

using session::ExcerptPacket;

constexpr double kLeft = 80;
constexpr double kRight = 880;
constexpr double kTop = 14;
constexpr double kBottom = 184;
constexpr int kTicks = 4;

std::string_view style_of(const ExcerptPacket& packet) {
  if ((packet.marks & (flow::kNak | flow::kRnr | flow::kBadIcrc)) != 0) return "nak";
  if ((packet.marks & flow::kRetransmission) != 0) return "resent";
  return packet.segment.info().is_request() ? "request" : "response";
}

struct Point {
  const ExcerptPacket* packet;
  double x;
  std::int32_t y;
};

// The requester's PSN space alone. A timeout lasts a million times as long as a packet, so gaps count by their
// logarithm.
std::vector<Point> points_of(const session::Excerpt& excerpt) {
  std::vector<Point> points;
  for (const ExcerptPacket& packet : excerpt) {
    const wire::Segment& segment = packet.segment;
    if (!(packet.from_requester ? segment.info().is_request() : segment.info().is_response())) continue;
    Point point{&packet, 0, 0};
    if (!points.empty()) {
      const Point& last = points.back();
      const double microseconds = std::max(0.0, static_cast<double>(segment.time - last.packet->segment.time) / 1000);
      point.x = last.x + 1 + std::log1p(microseconds / 10);
      point.y = points.front().packet->segment.psn.distance_to(segment.psn);
    }
    points.push_back(point);
  }
  return points;
}

}  // namespace

std::string psn_plot(const session::Excerpt& excerpt) {
  const std::vector<Point> points = points_of(excerpt);
  if (points.empty()) return {};
  const std::int32_t low = std::ranges::min(points, {}, &Point::y).y;
  const std::int32_t range = std::max(std::ranges::max(points, {}, &Point::y).y - low, 1);
  const auto y_of = [&](std::int32_t y) { return kBottom - (kBottom - kTop) * (y - low) / range; };
  std::string svg = R"(<svg viewBox="0 0 920 218" role="img" aria-label="PSN against time">)";
  for (std::int32_t y = low; y <= low + range; y += (range + kTicks - 1) / kTicks) {
    svg += fmt::format(R"(<path d="M{0} {1:.0f}H{2}"/><text x="{3}" y="{1:.0f}" dy="4" text-anchor="end">{4}</text>)",
                       kLeft - 8, y_of(y), kRight + 8, kLeft - 14, (points.front().packet->segment.psn + y).value());
  }
  double next_label = 0;
  for (const Point& point : points) {
    const wire::Segment& segment = point.packet->segment;
    const double x = kLeft + (kRight - kLeft) * point.x / std::max(points.back().x, 1.0);
    const std::string time = duration_text(segment.time - excerpt.front().segment.time);
    if (x >= next_label) {
      svg += fmt::format(R"(<path d="M{0:.0f} {1}V{2}"/><text x="{0:.0f}" y="{3}" text-anchor="middle">{4}</text>)", x,
                         kTop - 8, kBottom + 12, kBottom + 26, time);
      next_label = x + 100;
    }
    svg += fmt::format(
        R"(<circle class="{}" cx="{:.0f}" cy="{:.0f}" r="{}"><title>Frame {}: {}, PSN {}, at {}</title></circle>)",
        style_of(*point.packet), x, y_of(point.y), point.packet->evidence ? 6 : 3.5, segment.frame,
        xml_escaped(short_opcode_name(segment.opcode)), segment.psn.value(), time);
  }
  return svg + R"(</svg><p class="faint">PSN against time, with long waits shortened: <b class="request">request</b>, )"
               R"(<b class="resent">resent</b>, <b class="response">response</b>, <b class="nak">NAK or bad ICRC</b>. )"
               "Large dots and bold rows are the evidence.</p>";
}

std::string ladder(const session::Excerpt& excerpt, const result::ConnectionReport& connection) {
  const std::size_t requester = connection.verdict->requester;
  std::string html =
      fmt::format(R"(<table class="ladder"><tr><th>Frame<th>Time<th><span>{}</span><span>{}</span><th>Meaning)",
                  connection.ends.at(requester).text(), connection.ends.at(1 - requester).text());
  for (const ExcerptPacket& packet : excerpt) {
    const wire::Segment& segment = packet.segment;
    if (packet.omitted > 0)
      html += fmt::format(R"(<tr class="faint"><td><td><td>{} left out<td>)", counted(packet.omitted, "packet"));
    const std::string marks = marks_text(packet.marks);
    html +=
        fmt::format(R"(<tr{}><td>{}<td>{}<td><div class="{} {}">{} {}</div><td>{}{})",
                    packet.evidence ? R"( class="evidence")" : "", segment.frame,
                    duration_text(segment.time - excerpt.front().segment.time), packet.from_requester ? "out" : "back",
                    style_of(packet), xml_escaped(short_opcode_name(segment.opcode)), segment.psn.value(),
                    xml_escaped(fields_text(segment)), marks.empty() ? "" : " [" + xml_escaped(marks) + "]");
  }
  return html + "</table>";
}

}  // namespace rocescope::report
