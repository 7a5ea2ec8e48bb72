#include "libdecode/session/session.h"

#include <gmock/gmock.h>

#include <sstream>

#include "libdecode/report/analyze/json.h"
#include "tests/support/conversation.h"
#include "tests/support/files.h"
#include "tests/support/lab.h"
#include "tests/support/transforms.h"

namespace rocescope::test {
namespace {

using result::State;
using session::Ending;
using session::Session;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string json_of(const result::CaptureReport& capture) {
  std::ostringstream out;
  report::write_json({{capture}}, out);
  return out.str();
}

void feed(Session& session, const Recording& recording) {
  for (wire::FrameNumber number = 0; const Recorded& each : recording) session.feed(each.packet(++number));
}

// QPs that resend a WRITE in vain, until the recording ends.
Recording unanswered_resends(std::uint32_t qps) {
  Recording recording;
  std::vector<Conversation> all;
  for (std::uint32_t qp = 1; qp <= qps; ++qp)
    all.emplace_back(recording, 0x100 + qp, 0x200 + qp).write(1000 * qp).ack(1000 * qp);
  for (int attempt = 0; attempt < 8; ++attempt) {
    all.front().wait(70 * kMillisecond);
    for (std::uint32_t qp = 1; qp <= qps; ++qp) all[qp - 1].write(1000 * qp + 1);
  }
  return recording;
}

TEST(Session, InfersNoFailureWhileAnAnswerMayFollow) {
  for (const std::uint32_t qps : {1U, 8U}) {
    Session session;
    feed(session, unanswered_resends(qps));
    for (const Ending ending : {Ending::kOpen, Ending::kBrokenOff}) {
      const result::CaptureReport report = session.snapshot(ending);
      EXPECT_EQ(report.count(State::kInconclusive), qps);
      EXPECT_THAT(json_of(report), AllOf(Not(HasSubstr("The QP failed")), Not(HasSubstr("8 failed")),
                                         Not(HasSubstr(R"("severity":"error")"))));
    }
    EXPECT_EQ(session.snapshot(Ending::kEnded).count(State::kFailed), qps);
    EXPECT_THAT(json_of(session.snapshot()), HasSubstr("The QP failed"));
  }
}

TEST(Session, AFailureLongBeforeABreakStands) {
  Recording recording = unanswered_resends(1);
  Conversation(recording).wait(10 * kSecond).write(1).ack(1);
  Session session;
  feed(session, recording);
  EXPECT_EQ(session.snapshot(Ending::kBrokenOff).count(State::kFailed), 1);
}

TEST(Session, SnapshotsChangeNeitherTheReportNorWhatTheObserverHears) {
  struct Listener final : flow::Observer {
    void annotate(const wire::Segment& /*segment*/, const flow::Annotation& /*annotation*/) override { ++calls; }
    void revise(wire::FrameNumber /*frame*/, std::uint16_t /*set*/, std::uint16_t /*clear*/) override { ++calls; }
    std::size_t calls = 0;
  };
  for (const LabCase& each : lab_cases()) {
    Recording recording = load(each.requester);
    if (recording.size() > 200) continue;
    // Without the ports to go by, a snapshot has to guess at pairings.
    recording = with_source_port(recording, [](const wire::Packet&) { return 0xC000; });
    Listener watched_listener;
    Listener listener;
    Session watched({}, {&watched_listener});
    Session alone({}, {&listener});
    for (wire::FrameNumber number = 0; const Recorded& frame : recording) {
      watched.feed(frame.packet(++number));
      watched.snapshot(number % 2 == 0 ? Ending::kOpen : Ending::kEnded);
    }
    feed(alone, recording);
    EXPECT_EQ(watched_listener.calls, listener.calls) << each.name;
    EXPECT_EQ(json_of(watched.snapshot()), json_of(alone.snapshot())) << each.name;
  }
}

TEST(Session, SettingsGoOnWithoutABadFileOnlyIfAsked) {
  const Scratch scratch;
  const session::SettingFiles files{scratch.path("absent.yaml"), "rdma-ip"};
  EXPECT_THROW(session::load_settings(files), std::runtime_error);
  std::vector<std::string> complaints;
  EXPECT_EQ(session::load_settings(files, &complaints).profile.name, "rdma-ip");
  EXPECT_THAT(complaints, testing::ElementsAre(HasSubstr("absent.yaml")));
}

}  // namespace
}  // namespace rocescope::test
