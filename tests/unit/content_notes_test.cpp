#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "libdecode/wire/layers.h"
#include "tests/support/conversation.h"
#include "tests/support/files.h"
#include "tests/support/lab.h"
#include "tests/support/process.h"
#include "tests/support/transforms.h"

namespace rocescope::test {
namespace {

using testing::HasSubstr;
using testing::Not;

Recording refused_write() {
  Recording recording;
  Conversation(recording).write(1).ack(1).write(2).ack(2, 0x62);
  return recording;
}

Finished analyzed(const Recording& recording, std::vector<std::string> options = {}) {
  const Scratch scratch;
  options.insert(options.begin(), {"analyze", save(recording, scratch.path("in.pcap"))});
  return rocescope(options);
}

std::string advice_of(const Recording& recording) {
  std::string advice;
  for (const result::Finding& finding : analyze(recording).findings) advice += finding.next_step;
  return advice;
}

TEST(ContentNotes, TheSnapLengthThatIsAskedForIsTheShortestThatShowsTheNak) {
  for (const auto& [recording, needed] :
       {std::pair(refused_write(), 58U), {in_vxlan(refused_write()), 108U}, {in_erspan(refused_write(), 3), 120U}}) {
    for (const std::size_t missing : {1, 4, 5, 16}) {
      const auto report = analyze(snapped(recording, needed - missing));
      ASSERT_FALSE(report.findings.empty());
      EXPECT_EQ(report.findings.front().severity, result::Severity::kWarning);
      EXPECT_THAT(report.findings.front().summary, HasSubstr("snap length of " + std::to_string(needed)));
    }
    const auto enough = analyze(snapped(recording, needed));
    EXPECT_FALSE(has_finding(enough, "syndromes_hidden"));
    EXPECT_EQ(enough.count(result::State::kFailed), 1U);
  }
}

TEST(ContentNotes, NoFormatCallsACaptureWithoutSyndromesPlainlyHealthy) {
  const Recording cut = snapped(refused_write(), 54);
  EXPECT_THAT(analyzed(cut).out,
              HasSubstr("1 healthy unless the snap length hides a NAK\n\nWARNING  syndromes_hidden"));
  EXPECT_THAT(analyzed(cut, {"--all"}).out, HasSubstr("Healthy unless"));
  EXPECT_THAT(analyzed(cut, {"--format", "json"}).out, HasSubstr("syndromes_hidden"));
  EXPECT_THAT(analyzed(cut, {"--format", "junit"}).out, HasSubstr("<skipped"));
  EXPECT_THAT(analyzed(cut, {"--format", "html"}).out, HasSubstr("may hide NAKs"));
  EXPECT_THAT(analyzed(cut, {"--format", "csv"}).err, HasSubstr("syndrome"));
  EXPECT_EQ(analyzed(cut, {"--fail-on", "recovered"}).status, 1);
  EXPECT_EQ(analyzed(cut, {"--fail-on", "failed"}).status, 0);
}

TEST(ContentNotes, FramesCutInsideATunnelAskForALongerSnapLength) {
  for (const std::size_t length : {45, 54, 68, 90})
    EXPECT_THAT(advice_of(snapped(in_vxlan(refused_write()), length)), HasSubstr("-s 256")) << length;
}

TEST(ContentNotes, SflowIsNamedOnAnyPort) {
  for (const int port : {6343, 9995}) {
    const Recording samples = tunnelled(refused_write(), wire::kIpUdp,
                                        bytes_of({9, 9, port >> 8, port & 0xFF, 0, 99, 0, 0, 0, 0, 0, 5, 0, 0, 0, 1}));
    EXPECT_TRUE(has_finding(analyze(samples), "sflow"));
    EXPECT_THAT(advice_of(samples), Not(HasSubstr("--udp-port")));
  }
}

TEST(ContentNotes, MrcIsToldFromRoceByItsOpcodesOnEitherPort) {
  const auto sent = [](std::uint16_t port, std::uint8_t opcode) {
    return edited(refused_write(), [&](const wire::Packet& packet, std::span<std::uint8_t> bytes) {
      store_be(bytes, packet.upper_offset - 6U, 2, port);
      bytes[packet.upper_offset] = opcode;
    });
  };
  for (const Recording& recording : {sent(4971, 0xC6), sent(4791, 0xDC)}) {
    EXPECT_TRUE(has_finding(analyze(recording), "mrc"));
    EXPECT_THAT(advice_of(recording), Not(HasSubstr("tcpdump")));
  }
  EXPECT_FALSE(has_finding(analyze(sent(4791, 0xE0)), "mrc"));
  EXPECT_THAT(advice_of(sent(4971, wire::kSendOnly)), HasSubstr("--udp-port"));
}

}  // namespace
}  // namespace rocescope::test
