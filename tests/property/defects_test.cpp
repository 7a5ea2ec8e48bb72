// Each defect of a real capture tool, on every Soft-RoCE run: a verdict stays or becomes less sure, and never wrong.
#include <gtest/gtest.h>

#include <algorithm>

#include "tests/support/lab.h"
#include "tests/support/transforms.h"

namespace rocescope::test {
namespace {

using result::Confidence;
using result::State;

struct Defect {
  std::string name;
  std::function<Recording(const Recording&, unsigned seed)> apply;
  unsigned seeds = 1;
  bool keeps_failures = true;  // It loses no frame, so a failure must still be found.
};

Defect queues(std::string name, Queues::By by, bool stamps_late) {
  return {std::move(name),
          [=](const Recording& recording, unsigned seed) {
            return batched(recording, {by, seed % 2 == 0 ? 2 * kMillisecond : 200 * kMicrosecond, stamps_late, seed});
          },
          4};
}

Defect copies(std::string name, int times, Nanoseconds delay, bool with_ids) {
  return {std::move(name), [=](const Recording& recording, unsigned) {
            return mirrored(with_ids ? recording : without_ip_ids(recording), delay, times);
          }};
}

Defect drops(std::string name, double share) {
  return {std::move(name), [=](const Recording& recording, unsigned seed) { return thinned(recording, share, seed); },
          4, false};
}

Recording one_direction_first(Recording recording, unsigned seed) {
  const wire::Address first = recording.empty() ? wire::Address() : recording.front().packet().source;
  std::ranges::stable_partition(recording,
                                [&](const Recorded& each) { return (each.packet().source == first) == (seed == 0); });
  return recording;
}

Recording with_a_hole(Recording recording, unsigned seed) {
  const auto size = static_cast<std::ptrdiff_t>(recording.size());
  recording.erase(recording.begin() + size * seed / 6, recording.begin() + size * (seed + 1) / 6);
  return recording;
}

Recording with_clock_set_back(Recording recording, unsigned seed) {
  for (Recorded& each : std::span(recording).subspan(recording.size() * (seed + 1) / 4))
    each.time -= 500 * kMillisecond;
  return recording;
}

const std::vector<Defect> kDefects{
    queues("BatchesBySender", Queues::By::kSender, false),
    queues("BatchesBySenderStampedLate", Queues::By::kSender, true),
    queues("QueuesByPacket", Queues::By::kPacket, false),
    queues("QueuesByPacketStampedLate", Queues::By::kPacket, true),
    {"OneDirectionFirst", one_direction_first, 2},
    copies("ThreeCopies", 3, 2 * kMicrosecond, true),
    copies("FourCopiesWithoutIds", 4, 20 * kMicrosecond, false),
    copies("MergedHosts", 2, 3 * kMillisecond, true),
    copies("MergedHostsWithoutIds", 2, 3 * kMillisecond, false),
    {"CoarseClock", [](const Recording& recording, unsigned) { return with_coarse_clock(recording, kMillisecond); }},
    {"ClockSetBack", with_clock_set_back, 3},
    drops("FewDrops", 0.05),
    drops("ManyDrops", 0.3),
    drops("Sampled", 0.9),
    {"AHole", with_a_hole, 5, false},
};

// What is untrue in the report on one connection; empty if nothing is. `clean` is the report without the defect.
std::string untruth(const LabCase& lab, const LabCase::Connection& truth, const result::ConnectionReport& clean,
                    const result::ConnectionReport& found) {
  if (!found.verdict) return "";
  if (!truth.faulty && !clean.verdict) return "a false alarm";
  const result::Verdict& verdict = *found.verdict;
  const result::Verdict before = clean.verdict.value_or({});
  if (found.state == State::kFailed && verdict.wc_status != truth.status &&
      (clean.state != State::kFailed || verdict.wc_status != before.wc_status))
    return "a wrong status";
  if (verdict.confidence == Confidence::kAmbiguous) return "";
  const bool favours_truth = !verdict.candidates.empty() && info_of(verdict.candidates[0]).id == lab.scenario;
  // The cause of a refusal only words its scenario.
  if (favours_truth && verdict.status_basis == result::StatusBasis::kObserved) return "";
  if (!name_of(verdict.cause).empty() && name_of(verdict.cause) != name_of(before.cause) &&
      name_of(verdict.cause) != lab.cause)
    return "a wrong cause";
  if (verdict.candidates.empty() || favours_truth) return "";
  // Where the clean capture could not favour the truth, the same candidates are no worse.
  const bool was_favoured = !before.candidates.empty() && before.candidates[0] == verdict.candidates[0];
  const bool holds_truth = std::ranges::count(verdict.candidates, result::scenario_named(lab.scenario)) > 0;
  return was_favoured || (holds_truth && verdict.confidence == Confidence::kLikely) ? "" : "a wrong scenario";
}

// What is left of these is a whole capture of something else: the last frames are gone, and with them the recovery or
// the resend.
constexpr std::array kLookLikeOthers{"ManyDrops: field_link_flap/requester, seed 1",
                                     "ManyDrops: s1_outage_retry7/requester, seed 2",
                                     "AHole: s3_read_middle_lost/responder, seed 4"};

class Defects : public testing::TestWithParam<Defect> {};

void PrintTo(const Defect& defect, std::ostream* out) { *out << defect.name; }  // NOLINT(readability-identifier-naming)

TEST_P(Defects, LeaveAVerdictOrMakeItLessSure) {
  const Defect& defect = GetParam();
  for (const LabCase& lab : lab_cases()) {
    for (const auto& path : {lab.requester, lab.responder}) {
      const Recording recording = load(path);
      const auto clean = analyze(recording);
      for (unsigned seed = 0; seed < defect.seeds; ++seed) {
        const auto report = analyze(defect.apply(recording, seed));
        const std::string where =
            defect.name + ": " + lab.name + "/" + path.stem().string() + ", seed " + std::to_string(seed);
        EXPECT_EQ(wrong_pairs(report, lab), "") << where;
        if (std::ranges::count(kLookLikeOthers, where) > 0) continue;
        for (const LabCase::Connection& truth : lab.connections) {
          const auto* before = find_connection(clean, truth);
          const auto* found = find_connection(report, truth);
          if (before == nullptr || (found == nullptr && !defect.keeps_failures)) continue;
          ASSERT_NE(found, nullptr) << where;
          std::string fault = untruth(lab, truth, *before, *found);
          if (defect.keeps_failures && before->state == State::kFailed && found->state < State::kInconclusive)
            fault = "a hidden failure";
          if (!fault.empty())
            ADD_FAILURE() << where << " has " << fault << ": " << (found->verdict ? found->verdict->summary() : "");
        }
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(OneTap, Defects, testing::ValuesIn(kDefects),
                         [](const auto& tested) { return tested.param.name; });

TEST(Restart, KeepsTheOldVerdictAndRaisesNoNewAlarm) {
  for (const LabCase& lab : lab_cases()) {
    // The same packets on the same QPs, up to the first sign of trouble.
    const Recording first = load(lab.requester);
    const auto clean = analyze(first);
    if (lab.connections.size() > 1 || clean.connections.size() != 1) continue;
    const result::ConnectionReport& before = clean.connections[0];
    const std::size_t calm = !before.verdict
                                 ? first.size()
                                 : std::min(before.verdict->frames.front(),
                                            before.episodes.empty() ? first.size() : before.episodes.front().frame) -
                                       1;
    if (before.ack_latency.samples < 2 || calm < 8) continue;
    for (const std::size_t missed : {0U, 1U, 3U}) {
      Recording both = first;
      for (const Recorded& each : shifted(sliced(first, missed, calm), 45 * kSecond)) both.push_back(each);
      const auto report = analyze(both);
      SCOPED_TRACE(lab.name + ", " + std::to_string(missed) + " missed\n" + alarms_of(report));
      ASSERT_GE(report.connections.size(), 2U);
      EXPECT_GE(report.connections[0].state, before.state);
      EXPECT_EQ(report.connections[0].counters.retransmitted_packets, before.counters.retransmitted_packets);
      EXPECT_EQ(report.count(State::kHealthy), report.connections.size() - (report.connections[0].verdict ? 1 : 0));
    }
  }
}

}  // namespace
}  // namespace rocescope::test
