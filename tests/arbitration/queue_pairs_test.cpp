#include <fmt/core.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <random>

#include "libdecode/arbitration/analyze.h"
#include "libdecode/arbitration/senders.h"
#include "libdecode/simulate/scenario_file.h"
#include "libdecode/simulate/simulation.h"
#include "tests/arbitration/verdicts.h"
#include "tests/support/files.h"
#include "tests/support/lab.h"
#include "tests/support/transforms.h"

namespace rocescope::test {
namespace {

using arbitration::Group;
using testing::HasSubstr;

constexpr wire::Address kRequester = wire::Address::ipv4(0xC0000201);
constexpr wire::Address kResponder = wire::Address::ipv4(0xC0000202);
constexpr std::array<std::string_view, 3> kArbiters{"fixed_priority", "round_robin", "ready_first"};

using Taps = std::array<Recording, 2>;

Taps taps_of(const simulate::Scenario& scenario) {
  Taps taps;
  const auto keep = [&](std::size_t host, const wire::Frame& frame) {
    taps.at(host).push_back({frame.time, {frame.bytes.begin(), frame.bytes.end()}, frame.wire_length});
  };
  simulate::Simulation(scenario, {.on_frame = keep}).run();
  return taps;
}

Taps simulate(const std::string& text) { return taps_of(simulate::parse_scenario("snap_length: 96\n" + text)); }

std::vector<Group> groups_of(const Recording& recording) {
  arbitration::Senders senders;
  for (wire::FrameNumber number = 0; const Recorded& recorded : recording) {
    const wire::Packet packet = recorded.packet(++number);
    senders.add({&packet, 1});
  }
  return senders.finish();
}

Group sender(const Recording& recording, const wire::Address& host = kRequester) {
  const std::vector<Group> groups = groups_of(recording);
  return groups.at(std::ranges::find(groups, host.text(), &Group::name) - groups.begin());
}

Recording in_microseconds(Recording recording) {
  for (Recorded& recorded : recording) recorded.time -= recorded.time % kMicrosecond;
  return recording;
}

Recording without_ecn(Recording recording) {
  for (Recorded& recorded : recording)
    if (recorded.packet().kind == wire::Kind::kRdma) recorded.bytes.at(recorded.packet().network_offset + 1) &= 0xFC;
  return recording;
}

constexpr const char* kFourWriters =
    "connections: {count: 4, psn_step: 5000, work: {op: write, length: 64KiB, count: 4}}\n";

TEST(Arbiters, EachIsRecognisedAtTheSender) {
  for (const auto& [arbiter, want] :
       {std::pair("fixed_priority", "+---+"), std::pair("round_robin", "-+?-+"), std::pair("ready_first", "--+-+")}) {
    const Recording tap = taps_of(simulate::load_scenario(arbiter))[1];
    EXPECT_EQ(signs_of(sender(tap, kResponder)), want) << arbiter;
    EXPECT_EQ(signs_of(sender(mirrored(tap, 20), kResponder)), want) << arbiter;
    EXPECT_EQ(signs_of(sender(in_microseconds(tap), kResponder)), want) << arbiter;
  }
}

// From afar, answers in the order asked may have queued in a switch. Only overtaking is seen, as newest-first has it.
TEST(Arbiters, FromAfarOnlyOvertakingCounts) {
  for (const auto& [arbiter, want] :
       {std::pair("fixed_priority", "?--"), std::pair("round_robin", "-+?"), std::pair("ready_first", "???")})
    EXPECT_EQ(policies_of(sender(taps_of(simulate::load_scenario(arbiter))[0], kResponder)), want) << arbiter;
}

TEST(Arbiters, WritesShowRoundRobinAndItsBurst) {
  for (const unsigned burst : {1U, 4U}) {
    const Taps taps = simulate(fmt::format("profile: {{arbiter_burst: {}}}\n{}", burst, kFourWriters));
    for (const Recording& tap : {taps[0], taps[1], without_ecn(only_from(taps[0], kRequester))})
      EXPECT_EQ(policies_of(sender(tap)), "-+?") << burst;

    const Group group = sender(taps[0]);
    EXPECT_EQ(group.port->most_at_once, 4);
    EXPECT_EQ(group.port->rotation, 1);
    EXPECT_EQ(group.port->fairness, 1);
    for (std::uint64_t qpn = 0x11; const arbitration::Lane& lane : group.lanes) {
      EXPECT_EQ(lane.id, std::exchange(qpn, qpn + 2));
      EXPECT_EQ(lane.service->packets, 256);
      EXPECT_EQ(lane.service->bursts, 256 / burst);
      EXPECT_EQ(lane.service->longest_burst, burst);
      EXPECT_EQ(lane.service->share, 0.25);
      // A packet takes 44.2 ns at 200 Gbit/s.
      EXPECT_NEAR(static_cast<double>(lane.service->longest_wait), 44.2 * (3 * burst + 1), 4);
    }
  }
}

// The QP that interrupts is always the newest too.
TEST(Arbiters, InterruptionsAloneProveNoPriority) {
  std::string urgent;
  for (int round = 0; round < 12; ++round)
    urgent += fmt::format("{{op: write, length: 256KiB, at: {}ns}},", 9000 + 15300 * round);
  const Group group =
      sender(simulate(fmt::format("profile: {{arbiter: fixed_priority}}\nconnections: [{{work: [{}]}}, {{sq_psn: "
                                  "90000, work: {{op: write, length: 2MiB}}}}]",
                                  urgent))[0]);
  EXPECT_EQ(policies_of(group), "?--");
  EXPECT_THAT(group.judgements[0].evidence, HasSubstr("newest-first"));
  EXPECT_EQ(group.lanes[0].service->longest_wait, 0);
  EXPECT_NEAR(static_cast<double>(group.lanes[1].service->longest_wait), 44.2 * 257, 50);
}

TEST(Arbiters, WhatLooksLikeAPolicyButIsNoneStaysUndecided) {
  const std::pair<const char*, std::string> cases[] = {
      {"one QP", "connections: {work: {op: write, length: 64KiB, count: 20}}"},
      {"one after another", std::string("profile: {arbiter: fixed_priority}\n") + kFourWriters},
      {"a rotation of single packets",
       "connections: {count: 4, psn_step: 5000, work: {op: send, length: 64, count: 99}}"},
      {"a rotation made by windows",
       "profile: {arbiter: fixed_priority}\nconnections: {count: 4, psn_step: 5000, window: 8, work: {op: write, "
       "length: 256KiB}}"},
      {"too few waits", "connections: {count: 2, psn_step: 5000, work: {op: write, length: 3KiB}}"},
      {"a rotation made by pacing",
       "profile: {arbiter: fixed_priority}\nlinks: {rate: 25G, ecn: {min: 5KB, max: 20KB}}\n"
       "connections: {count: 4, psn_step: 5000, work: {op: write, length: 2MiB}}"},
      {"loss", std::string(kFourWriters) + "faults: {action: drop, packets: requests, after: 300, count: 1}"},
  };
  for (const auto& [why, scenario] : cases) {
    for (const Recording& tap : simulate(scenario)) EXPECT_EQ(policies_of(sender(tap)), "???") << why;
  }
  EXPECT_THAT(sender(only_from(simulate(kFourWriters)[0], kRequester)).judgements[1].evidence, HasSubstr("CNPs"));
  const Group holed = sender(thinned(simulate(kFourWriters)[0], 0.02, 1));
  EXPECT_EQ(signs_of(holed), "?????");
  EXPECT_THAT(holed.judgements[0].evidence, HasSubstr("The capture missed"));
}

TEST(Arbiters, FullWindowsAreStalls) {
  const Group group =
      sender(simulate("connections: {count: 3, psn_step: 5000, window: 4, work: {op: write, length: 256KiB}}\n"
                      "profile: {arbiter: ready_first}")[0]);
  EXPECT_EQ(signs_of(group), "???+?");
}

TEST(Arbiters, CountsStayExactOverManyBatches) {
  const Group group = sender(simulate("connections: {count: 50, psn_step: 5000, work: {op: write, length: 1MiB}}")[0]);
  EXPECT_EQ(policies_of(group), "-+?");
  EXPECT_EQ(group.port->packets, 50 * 1024);
  for (const arbitration::Lane& lane : group.lanes) EXPECT_EQ(lane.service->bursts, 1024);
}

TEST(MessageTime, GivesTheLineRateAndTheRoundTrip) {
  std::string work;
  for (int step = 1; step <= 8; ++step)
    work += fmt::format("{{op: write, length: {}KiB, at: {}us}},", 8 * step, 100 * step);
  const Group group = sender(simulate("links: {delay: 5us}\nconnections: {work: [" + work + "]}")[0]);
  ASSERT_EQ(group.fits.size(), 2);
  EXPECT_EQ(group.fits[1].mode, "WRITE until its ACK");
  for (const arbitration::Fit& fit : group.fits) EXPECT_NEAR(fit.line->unit_cost, 44.2 / 1024, 0.0002);
  EXPECT_NEAR(group.fits[1].line->overhead, 10'000, 50);
}

TEST(Profile, RefusesAnUnknownArbiter) {
  EXPECT_THROW(simulate::parse_scenario(std::string("profile: {arbiter: lottery}\n") + kFourWriters), site::FileError);
  EXPECT_THROW(simulate::parse_scenario(std::string("profile: {arbiter_burst: 0}\n") + kFourWriters), site::FileError);
}

std::string random_scenario(std::mt19937& random, std::string_view arbiter) {
  const auto pick = [&]<typename Value>(std::initializer_list<Value> values) {
    return values.begin()[random() % values.size()];
  };
  std::string text = fmt::format("profile: {{arbiter: {}, arbiter_burst: {}, ack_request_interval: {}}}\n", arbiter,
                                 pick({1, 1, 2, 8, 16}), pick({0, 4, 16, 66}));
  text += fmt::format("links: {{delay: {}ns{}}}\nconnections:\n", pick({1000, 2000, 5000}),
                      pick({"", "", "", ", rate: 50G", ", rate: 50G, ecn: {min: 5KB, max: 40KB, probability: 0.2}",
                            ", rate: 50G, pfc: {xoff: 32KiB}"}));
  const char* operation = pick({"write", "send", "read", ""});
  const bool both_ways = random() % 5 == 0;
  const int spread = pick({1, 20'000, 100'000});
  const auto work = [&] {
    std::string list;
    for (int left = pick({1, 4, 10}); left > 0; --left) {
      list += fmt::format("{{op: {}, length: {}, count: {}, at: {}ns}},",
                          *operation != 0 ? operation : pick({"write", "read"}),
                          pick({64, 4096, 20'000, 65'536, 100'000}), 1 + random() % 2, random() % spread);
    }
    return "work: [" + list + "]";
  };
  const int window = pick({4, 24, 64, 1024, 1024, 0});
  for (int qp = pick({2, 3, 4, 8}); qp > 0; --qp) {
    text += fmt::format("  - {{qpn: {}, sq_psn: {}, mtu: {}, window: {}, max_rd_atomic: {}, ", 32 + qp * 5 % 11,
                        qp * 50'000, pick({1024, 1024, 4096}), window != 0 ? window : pick({8, 40, 1024}),
                        pick({1, 16, 16}));
    text += work();
    text += fmt::format(", responder: {{qpn: {}, {}}}}}\n", 64 + qp * 3 % 11, both_ways ? work() : "");
  }
  return text;
}

RC_GTEST_PROP(Arbiters, TheTrueOneIsNeverRuledOutAndNoOtherSupported, ()) {
  std::mt19937 random(*rc::gen::noShrink(rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint32_t>())));
  const std::size_t truth = random() % kArbiters.size();
  const std::string scenario = random_scenario(random, kArbiters[truth]);
  RC_LOG() << scenario;
  for (const Recording& tap : simulate(scenario)) {
    for (const Recording& seen : {tap, in_microseconds(tap), only_from(tap, kRequester), only_from(tap, kResponder),
                                  sliced(tap, tap.size() / 3, tap.size())}) {
      for (const Group& group : groups_of(seen)) {
        const std::string policies = policies_of(group);
        RC_LOG() << group.name << ' ' << policies << '\n';
        RC_ASSERT(policies[truth] != '-');
        RC_ASSERT(policies.find('+') == std::string::npos || policies.find('+') == truth);
      }
    }
  }
}

// Its QPs are tasklets, and their order is that of the CPU's scheduler: it follows none of the three.
TEST(SoftRoce, IsCreditedWithNoPolicy) {
  std::size_t with_several = 0;
  for (const LabCase& lab : lab_cases()) {
    for (const auto& path : {lab.requester, lab.responder}) {
      const auto result = arbitration::analyze_input({path});
      ASSERT_FALSE(result->error) << path;
      for (const Group& group : result->groups) {
        EXPECT_THAT(policies_of(group), testing::Not(HasSubstr("+"))) << path;
        with_several += group.lanes.size() > 1 ? 1 : 0;
      }
    }
  }
  EXPECT_GT(with_several, 20);
}

}  // namespace
}  // namespace rocescope::test
