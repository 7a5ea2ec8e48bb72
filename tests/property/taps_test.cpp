// Several taps of the real Soft-RoCE runs.
#include <gmock/gmock.h>

#include <random>

#include "libdecode/session/analyze_taps.h"
#include "tests/support/files.h"
#include "tests/support/lab.h"
#include "tests/support/pcapng.h"
#include "tests/support/transforms.h"

namespace rocescope::test {
namespace {

using result::State;
using enum result::Confidence;
using enum result::Scenario;
using testing::ElementsAre;
using testing::HasSubstr;
constexpr Nanoseconds kHour = 3600 * kSecond;

result::CaptureReport analyze_together(const std::vector<Recording>& taps, const site::Context* context = nullptr) {
  const Scratch scratch;
  std::vector<std::string> paths;
  paths.reserve(taps.size());
  for (const Recording& tap : taps) paths.push_back(save(tap, scratch.path("tap" + std::to_string(paths.size()))));
  return session::analyze_taps(paths,
                               {.context = context != nullptr ? std::make_shared<site::Context>(*context) : nullptr});
}

std::string sorted_verdicts(result::CaptureReport report) {
  std::ranges::sort(report.connections, {}, &result::ConnectionReport::ends);
  return verdicts_of(report);
}

// Gaps of up to 16 frames, which take about a fifth of all.
Recording with_bursts_missed(const Recording& recording, unsigned seed) {
  std::mt19937 random(seed);
  Recording kept;
  for (std::size_t index = 0; index < recording.size(); ++index) {
    if (random() % 32 == 0) index += 1 + random() % 16;
    if (index < recording.size()) kept.push_back(recording[index]);
  }
  return kept;
}

// What `poor` claims that is neither true nor claimed by the flawless taps. To be less sure is allowed.
// What a tap concludes alone is the matter of the tests of one tap.
std::string new_errors(const LabCase& lab, const result::CaptureReport& flawless, const result::CaptureReport& poor,
                       const std::vector<Recording>& taps) {
  std::string errors;
  for (const char* cause : {"reordering", "duplicated_packets", "resent_too_early"}) {
    const auto names_it_alone = [&](const Recording& tap) { return has_finding(analyze(tap), cause); };
    if (has_finding(poor, cause) && !has_finding(flawless, cause) && std::ranges::none_of(taps, names_it_alone))
      errors += cause;
  }
  const auto alters = [](const result::CaptureReport& report) {
    return std::ranges::any_of(report.hops, [](const result::HopReport& hop) { return hop.changed > 0; });
  };
  if (alters(poor) && !alters(flawless)) errors += "packet_altered";
  for (const LabCase::Connection& truth : lab.connections) {
    const auto* before = find_connection(flawless, truth);
    const auto* after = find_connection(poor, truth);
    if (after == nullptr || !after->verdict) continue;
    const result::Verdict& verdict = *after->verdict;
    const auto is_right = [&](result::Scenario scenario) {
      return info_of(scenario).id == lab.scenario ||
             (before != nullptr && before->verdict && std::ranges::count(before->verdict->candidates, scenario) > 0);
    };
    const bool wrong = lab.scenario.starts_with("S") && !verdict.candidates.empty() &&
                       (verdict.confidence == kAmbiguous ? std::ranges::none_of(verdict.candidates, is_right)
                                                         : !is_right(verdict.candidates.front()));
    const auto says_so_alone = [&](const Recording& tap) {
      const auto report = analyze(tap);
      const auto* alone = find_connection(report, truth);
      return alone != nullptr && alone->verdict &&
             (!truth.faulty ||
              (alone->verdict->candidates == verdict.candidates && alone->verdict->confidence <= verdict.confidence));
    };
    if ((!truth.faulty || wrong) && std::ranges::none_of(taps, says_so_alone)) errors += verdict.summary() + "\n";
  }
  return errors;
}

// Spoils one tap of a run. Each tap has its own seed, and the far one's is odd.
struct Defect {
  const char* name;
  Recording (*spoil)(const Recording& tap, unsigned seed);
};

std::ostream& operator<<(std::ostream& out, const Defect& defect) { return out << defect.name; }

const std::array kDefects{
    Defect{"Thinned5", [](const Recording& tap, unsigned seed) { return thinned(tap, 0.05, seed); }},
    Defect{"Thinned30", [](const Recording& tap, unsigned seed) { return thinned(tap, 0.3, seed); }},
    Defect{"Bursts", with_bursts_missed},
    Defect{"FarTapCut",
           [](const Recording& tap, unsigned seed) {
             return seed % 2 == 0 ? tap : sliced(tap, 0, std::mt19937(seed)() % (tap.size() + 1));
           }},
    Defect{"TwoCopies", [](const Recording& tap, unsigned) { return mirrored(tap, kMillisecond); }},
    Defect{"ThreeOrFourCopies",
           [](const Recording& tap, unsigned seed) { return mirrored(tap, 2 * kMicrosecond, seed % 2 == 0 ? 3 : 4); }},
    Defect{"CopiesWithoutIpIds",
           [](const Recording& tap, unsigned) { return mirrored(without_ip_ids(tap), 2 * kMicrosecond); }},
    Defect{"BatchesBySender", [](const Recording& tap, unsigned seed) { return batched(tap, {.seed = seed}); }},
    Defect{"BatchesBySenderStampedLate",
           [](const Recording& tap, unsigned seed) { return batched(tap, {.stamps_late = true, .seed = seed}); }},
    Defect{"BatchesByQueue",
           [](const Recording& tap, unsigned seed) { return batched(tap, {.by = Queues::By::kPacket, .seed = seed}); }},
    Defect{"BatchesByQueueStampedLate",
           [](const Recording& tap, unsigned seed) {
             return batched(tap, {.by = Queues::By::kPacket, .stamps_late = true, .seed = seed});
           }},
    Defect{"NoIpIds", [](const Recording& tap, unsigned) { return without_ip_ids(tap); }},
    Defect{"ConstantIpIds",
           [](const Recording& tap, unsigned) {
             return edited(tap, [](const wire::Packet& packet, std::span<std::uint8_t> bytes) {
               if (packet.network == wire::Network::kIpv4) store_be(bytes, packet.network_offset + 4U, 2, 1);
             });
           }},
};

class PoorTaps : public testing::TestWithParam<Defect> {};

TEST_P(PoorTaps, KeepAVerdictOrMakeItLessSure) {
  unsigned seed = 0;
  for (const LabCase& lab : lab_cases()) {
    const Recording near = load(lab.requester);
    const Recording far = load(lab.responder);
    seed += 2;
    const std::vector poor{GetParam().spoil(near, seed), GetParam().spoil(far, seed + 1)};
    EXPECT_EQ(new_errors(lab, analyze_together({near, far}), analyze_together(poor), poor), "") << lab.name;
  }
}

INSTANTIATE_TEST_SUITE_P(Taps, PoorTaps, testing::ValuesIn(kDefects), testing::PrintToStringParamName());

TEST(Taps, ThatSawEveryCopyArriveSayWhereTheDelayArose) {
  const LabCase& lab = lab_case("s3_transient_last_ack");
  const Recording near = load(lab.requester);
  const Recording far = load(lab.responder);
  // The answers that the lab dropped come after all, just before those to the resend.
  const auto is_answer = [&](const Recorded& frame) {
    return frame.packet().source == lab.connections[0].ends[1].host;
  };
  const auto reached_near = [&](const Recorded& frame) {
    return std::ranges::any_of(
        near, [&](const Recorded& other) { return is_answer(other) && other.packet().ip_id == frame.packet().ip_id; });
  };
  Recording late = near;
  auto place = std::ranges::find_if(late.rbegin(), late.rend(), std::not_fn(is_answer)).base();
  for (Recorded frame : far) {
    if (!is_answer(frame) || reached_near(frame)) continue;
    frame.time = std::prev(place)->time + 1;
    place = std::next(late.insert(place, frame));
  }
  ASSERT_GT(late.size(), near.size());
  const auto verdict = analyze_together({late, shifted(far, kHour)}).connections.at(0).verdict.value();
  EXPECT_EQ(name_of(verdict.cause), "resent_too_early");
  EXPECT_THAT(verdict.candidates, testing::IsEmpty());
  EXPECT_THAT(verdict.summary(), testing::ContainsRegex("An answer was held up for .* ms between tap1 and tap0"));
}

// One tap counts as many answers as a late original would draw.
TEST(Taps, ThatLackAnOriginalNeverCallItsResendTooEarly) {
  for (const char* name : {"field_congestion", "field_congestion_ecn", "field_congestion_psn0"}) {
    const Recording near = load(lab_case(name).requester);
    const Recording far = load(lab_case(name).responder);
    for (unsigned seed = 0; seed < 4; ++seed)
      EXPECT_FALSE(has_finding(analyze_together({near, thinned(far, 0.05, seed)}), "resent_too_early")) << name;
  }
}

TEST(Taps, NameTheInjectedCauseAndNoneForAHealthyRun) {
  for (const LabCase& lab : lab_cases()) {
    const auto report = analyze_together({load(lab.requester), load(lab.responder)});
    EXPECT_EQ(wrong_pairs(report, lab), "") << lab.name;
    EXPECT_TRUE(lab.cause.empty() || has_finding(report, lab.cause)) << lab.name << "\n" << alarms_of(report);
    EXPECT_TRUE(!lab.healthy() || alarms_of(report).empty()) << lab.name << "\n" << alarms_of(report);
  }
}

TEST(Taps, WithTheContextPutTheTrueScenarioFirstInEveryFailure) {
  for (const LabCase& lab : lab_cases()) {
    const auto report = analyze_together({load(lab.responder), load(lab.requester)}, &lab.context);
    for (const LabCase::Connection& truth : lab.connections) {
      if (truth.status == wire::WcStatus::kSuccess || !lab.scenario.starts_with("S")) continue;
      SCOPED_TRACE(lab.name + "\n" + alarms_of(report));
      const auto* found = find_connection(report, truth);
      ASSERT_TRUE(found != nullptr && found->state == State::kFailed);
      EXPECT_EQ(found->verdict->wc_status, truth.status);
      const std::string_view first = info_of(found->verdict->candidates.at(0)).id;
      const bool both_ways = lab.cause == "link_down" || lab.name == "s1_dead_link";
      EXPECT_TRUE(first == lab.scenario || (both_ways && first == "S3"));
      EXPECT_TRUE(truth.status != wire::WcStatus::kRemAccessErr ||
                  found->verdict->confidence == result::Confidence::kCertain);
    }
  }
}

TEST(Taps, NeitherOrderNorClockNorSetUpChangesAVerdict) {
  for (const LabCase& lab : lab_cases()) {
    SCOPED_TRACE(lab.name);
    const Recording near = load(lab.requester);
    const Recording far = load(lab.responder);
    const std::string expected = sorted_verdicts(analyze_together({near, far}));
    EXPECT_EQ(sorted_verdicts(analyze_together({shifted(far, kHour, 40), near})), expected);
    EXPECT_EQ(sorted_verdicts(analyze_together({near, shifted(far, -kHour)})), expected);
    EXPECT_EQ(sorted_verdicts(analyze_together({in_erspan(near, 2), mirrored(far, 0)})), expected);
  }
}

TEST(Taps, WithoutIpIdentificationsAreNeverCertainAndWrong) {
  for (const LabCase& lab : lab_cases()) {
    const auto report = analyze_together({without_ip_ids(load(lab.requester)), without_ip_ids(load(lab.responder))});
    EXPECT_TRUE(!lab.healthy() || alarms_of(report).empty()) << lab.name << "\n" << alarms_of(report);
    for (const auto& connection : report.connections) {
      if (!connection.verdict || !lab.scenario.starts_with("S") || lab.cause == "link_down" ||
          lab.name == "s1_dead_link")
        continue;
      const auto& candidates = connection.verdict->candidates;
      EXPECT_EQ(std::ranges::count(candidates, *result::scenario_named(lab.scenario)), 1) << lab.name << "\n"
                                                                                          << alarms_of(report);
    }
  }
}

TEST(Taps, OneThatStartsLateStopsEarlyOrDropsPacketsIsNoLossyNetwork) {
  for (const LabCase& lab : lab_cases()) {
    if (!lab.healthy()) continue;
    for (const bool far_is_poor : {false, true}) {
      const Recording good = load(far_is_poor ? lab.requester : lab.responder);
      const Recording other = load(far_is_poor ? lab.responder : lab.requester);
      for (const Recording& poor : {sliced(other, other.size() / 2, other.size()), sliced(other, 0, other.size() / 2),
                                    thinned(other, 0.05, 1), thinned(other, 0.2, 2)}) {
        const auto report = analyze_together({good, shifted(poor, kHour)});
        EXPECT_EQ(alarms_of(report), "") << lab.name;
        for (const result::HopReport& hop : report.hops) EXPECT_EQ(hop.lost, 0U) << lab.name;
      }
    }
  }
}

TEST(Taps, OneThatStoppedBeforeTheTroubleMakesNothingCertain) {
  const LabCase& lab = lab_case("s3_dead_write");
  const Recording far = load(lab.responder);
  const auto report = analyze_together({load(lab.requester), sliced(far, 0, 6)});
  const result::Verdict& verdict = report.connections.at(0).verdict.value();
  EXPECT_THAT(verdict.candidates, testing::Contains(result::Scenario::kResponseLoss)) << verdict.summary();
}

// The far tap's file then looks like that of a real S1, which also ends with the last good message.
TEST(Taps, OneThatStoppedInThePauseBeforeTheTroubleDecidesNothing) {
  const LabCase& lab = lab_case("s3_dead_write");
  const Recording near = load(lab.requester);
  const Recording far = load(lab.responder);
  int undecided = 0;
  for (std::size_t kept = 1; kept < far.size(); ++kept) {
    const auto verdict = analyze_together({near, sliced(far, 0, kept)}).connections.at(0).verdict.value();
    EXPECT_THAT(verdict.candidates, testing::Contains(kResponseLoss)) << kept;
    EXPECT_TRUE(verdict.confidence == kAmbiguous || verdict.candidates.front() == kResponseLoss) << kept;
    undecided += verdict.next_step.find("any later frame") != std::string::npos ? 1 : 0;
  }
  EXPECT_GT(undecided, 0);
}

TEST(Taps, ALaterFrameOfAnyKindShowsThatTheFarTapWasRunning) {
  const LabCase& lab = lab_case("s1_dead_ipv6");
  const Recording near = load(lab.requester);
  Recording far = load(lab.responder);
  far.push_back({far.back().time + kHour, std::vector<std::uint8_t>(60), 60});
  const auto verdict = analyze_together({near, far}).connections.at(0).verdict.value();
  EXPECT_THAT(verdict.candidates, ElementsAre(kRequestLoss));
  EXPECT_EQ(verdict.confidence, kCertain);
}

TEST(Taps, ClosingStatisticsShowThatTheFarTapWasRunning) {
  const LabCase& lab = lab_case("s1_dead_ipv6");
  const Recording far = load(lab.responder);
  Pcapng file(false);
  file.interface(1, 0);
  for (const Recorded& frame : far) file.packet(0, frame.time / kMicrosecond, {frame.bytes.begin(), frame.bytes.end()});
  const Scratch scratch;
  const auto confidence = [&] {
    const std::vector<std::string> paths{lab.requester, scratch.write("far", file.text)};
    return session::analyze_taps(paths, {}).connections.at(0).verdict.value().confidence;
  };
  EXPECT_EQ(confidence(), kAmbiguous);
  const auto end = static_cast<std::uint64_t>((far.back().time + kHour) / kMicrosecond);
  file.block(5, file.number(0, 4) + file.number(end >> 32, 4) + file.number(end & UINT32_MAX, 4));
  EXPECT_EQ(confidence(), kCertain);
}

TEST(Taps, TheResponderSeesARecoveryAfterTheRequestersTapStopped) {
  const LabCase& lab = lab_case("s1_outage_retry7");
  const Recording near = load(lab.requester);
  EXPECT_EQ(analyze_together({sliced(near, 0, near.size() - 6), load(lab.responder)}).connections.at(0).state,
            State::kRecovered);
}

TEST(Taps, OneThatHoldsOneDirectionMakesNoVerdictWorse) {
  for (const char* name : {"s3_dead_write", "s1_dead_write", "s3_one_of_many", "healthy_mtu1024"}) {
    const LabCase& lab = lab_case(name);
    const Recording near = load(lab.requester);
    for (const wire::Endpoint& end : lab.connections[0].ends) {
      EXPECT_EQ(sorted_verdicts(analyze_together({only_from(load(lab.responder), end.host), near})),
                sorted_verdicts(analyze(near)))
          << name;
    }
  }
}

TEST(Taps, FindTheirOrderOffsetAndDrift) {
  const LabCase& lab = lab_case("field_dscp0_starved");
  const auto report = analyze_together({shifted(load(lab.responder), kHour, 100), load(lab.requester)});
  ASSERT_EQ(report.routes.size(), 1U);
  const bool from_requester = report.routes[0].from == lab.connections[0].ends[0].host;
  EXPECT_THAT(report.routes[0].taps, from_requester ? ElementsAre(1, 0) : ElementsAre(0, 1));
  const taps::Clock clock = report.taps.at(1).clock.value();
  EXPECT_NEAR(clock.offset, -kHour, 50 * kMicrosecond);
  EXPECT_NEAR(clock.drift_ppm.value(), -100, 10);
}

TEST(Taps, ThreeSayBetweenWhichTwoAPacketWasLostOrChanged) {
  for (const auto& [name, text] : {std::pair("s1_transient", "lost"), {"s8_flight_warm", "rkey changed from"}}) {
    const LabCase& lab = lab_case(name);
    // A third tap, one router beyond the requester's.
    const auto one_hop_on = [&](const char* path, int hops) {
      return edited(load(path), [&](const wire::Packet& packet, std::span<std::uint8_t> bytes) {
        bytes[packet.network_offset + 8] =
            static_cast<std::uint8_t>(packet.source == lab.connections[0].ends[0].host ? 64 - hops : 62 + hops);
      });
    };
    const auto report = analyze_together({one_hop_on(lab.responder.c_str(), 2), one_hop_on(lab.requester.c_str(), 0),
                                          shifted(one_hop_on(lab.requester.c_str(), 1), kHour)});
    const std::string summary = report.connections.at(0).verdict.value().summary();
    EXPECT_THAT(summary, testing::AllOf(HasSubstr(text), HasSubstr("between tap2 and tap0")));
  }
}

TEST(Taps, ReportARemarkedDscpAndCountCeMarks) {
  const LabCase& lab = lab_case("healthy_ecn");
  const Recording remarked =
      edited(load(lab.responder), [&](const wire::Packet& packet, std::span<std::uint8_t> bytes) {
        if (packet.source == lab.connections[0].ends[0].host) bytes[packet.network_offset + 1] &= 3;
      });
  const auto report = analyze_together({load(lab.requester), remarked});
  EXPECT_EQ(alarms_of(report), "");
  EXPECT_THAT(report.connections.at(0).findings.at(0).summary, HasSubstr("changed from 26 to 0 between tap0 and tap1"));
  EXPECT_GT(report.hops.at(0).ce_marked, 0U);
}

TEST(Taps, TwoFaultsAtOnceKeepTheirOwnVerdicts) {
  const std::array names{"s2_hole", "s3_dead_write", "s8_flight_warm", "s4_exhausted", "healthy_write"};
  std::array<Recording, 2> taps;
  for (const char* name : names) {
    const Recording near = load(lab_case(name).requester);
    const Nanoseconds offset = kHour - near.front().time;
    std::ranges::copy(shifted(near, offset), std::back_inserter(taps[0]));
    std::ranges::copy(shifted(load(lab_case(name).responder), offset), std::back_inserter(taps[1]));
  }
  for (Recording& tap : taps) std::ranges::stable_sort(tap, {}, &Recorded::time);
  const auto report = analyze_together({taps[1], taps[0]});
  for (const char* name : names) {
    const LabCase& lab = lab_case(name);
    const auto& verdict = find_connection(report, lab.connections[0])->verdict;
    EXPECT_EQ(verdict ? info_of(verdict->candidates.at(0)).id : "healthy", lab.scenario);
  }
}

}  // namespace
}  // namespace rocescope::test
