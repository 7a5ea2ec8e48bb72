#include <gtest/gtest.h>

#include <map>
#include <tuple>

#include "libdecode/flow/timeline.h"
#include "tests/support/files.h"
#include "tests/support/recording.h"

namespace rocescope::flow {
namespace {

// Fills a timeline, and keeps the same packets unpacked.
struct Both : Observer {
  struct Plain {
    wire::Segment segment;
    Annotation annotation;

    bool covers(Position position) const {
      return position >= annotation.position && position < annotation.position + annotation.span;
    }
    bool counts() const { return (annotation.marks & (kDuplicate | kStray | kCnp)) == 0; }
  };

  Timeline timeline;
  std::map<FrameNumber, Plain> plain;
  std::map<HalfId, HalfId> peers;

  explicit Both(const std::filesystem::path& path) {
    for (const auto& connection : test::analyze(test::load(path), nullptr, this).connections) {
      const auto& [a, b] = connection.directions;
      if (!a || !b) continue;
      timeline.pair(a->half, b->half);
      peers[a->half] = b->half;
      peers[b->half] = a->half;
    }
  }
  void annotate(const wire::Segment& segment, const Annotation& annotation) override {
    timeline.annotate(segment, annotation);
    plain[segment.frame] = {segment, annotation};
    if (segment.info().operation != wire::Operation::kReadResponse || annotation.answers == 0) return;
    Annotation& read = plain.at(annotation.answers).annotation;
    read.span = static_cast<std::uint32_t>(annotation.position - read.position + 1);
  }
  void revise(FrameNumber frame, std::uint16_t set, std::uint16_t clear) override {
    timeline.revise(frame, set, clear);
    std::uint16_t& marks = plain.at(frame).annotation.marks;
    marks = static_cast<std::uint16_t>((marks | set) & ~clear);
  }
  bool face(const Plain& a, const Plain& b) const {
    const auto peer = peers.find(a.annotation.half);
    return peer != peers.end() && peer->second == b.annotation.half && a.counts() && b.counts();
  }
};

auto fields(const Annotation& a) {
  return std::tuple(a.half, a.marks, a.position, a.expected, a.span, a.in_flight, a.message, a.answers, a.round_trip);
}

TEST(TimelineStore, GivesBackEveryAnnotation) {
  for (const auto& path : test::sample_captures()) {
    const Both both(path);
    std::vector<HalfId> halves;
    for (const auto& [frame, packet] : both.plain) {
      ASSERT_EQ(fields(both.timeline.annotation(frame).value_or(Annotation{})), fields(packet.annotation))
          << path << " frame " << frame;
      if (std::ranges::count(halves, packet.annotation.half) == 0) halves.push_back(packet.annotation.half);
    }
    EXPECT_EQ(both.timeline.frames_of(halves).size(), both.plain.size()) << path;
    EXPECT_EQ(both.timeline.find(0), nullptr);
    EXPECT_EQ(both.timeline.find(1 << 30), nullptr);
  }
}

// The links of one packet, by looking at every other.
std::array<FrameNumber, 3> searched_links(const Both& both, const Both::Plain& packet) {
  FrameNumber response = 0;
  FrameNumber request = 0;
  FrameNumber original = 0;
  const wire::OpcodeInfo& info = packet.segment.info();
  const Position position = packet.annotation.position;
  for (const auto& [frame, other] : both.plain) {
    const bool earlier = frame < packet.segment.frame;
    const bool same_role = other.segment.info().is_request() == info.is_request();
    if (both.face(packet, other) && !same_role) {
      const Position answered = other.annotation.position;
      if (info.is_request() && !earlier && response == 0 &&
          (info.needs_response() ? packet.covers(answered) : answered >= position))
        response = frame;
      if (info.is_response() && earlier && other.covers(position)) request = frame;
    }
    if ((packet.annotation.marks & kRetransmission) != 0 && earlier && original == 0 && same_role &&
        other.annotation.half == packet.annotation.half && other.covers(position) &&
        (other.annotation.marks & (kRetransmission | kNak | kRnr)) == 0)
      original = frame;
  }
  return {response, request, original};
}

TEST(TimelineStore, LinksAgreeWithASearchOfAllPackets) {
  std::array<int, 3> found{};
  for (const auto& path : test::sample_captures()) {
    const Both both(path);
    for (const auto& [frame, packet] : both.plain) {
      const Timeline& timeline = both.timeline;
      const std::array links{timeline.response_to(frame), timeline.request_of(frame), timeline.original_of(frame)};
      EXPECT_EQ(links, searched_links(both, packet)) << path << " frame " << frame;
      for (std::size_t kind = 0; kind < links.size(); ++kind) found[kind] += links[kind] != 0 ? 1 : 0;
    }
  }
  for (const int count : found) EXPECT_GT(count, 10);
}

}  // namespace
}  // namespace rocescope::flow
