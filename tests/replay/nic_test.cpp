#include <gmock/gmock.h>

#include "libdecode/simulate/pipeline.h"
#include "tests/replay/bench.h"

namespace rocescope::test {
namespace {

using Queue = nic::Completion::Queue;
using simulate::kDefaultLocalAddress;
using testing::HasSubstr;
using testing::ThrowsMessage;
using wire::QpState;
using wire::ResponderFlag;
using enum wire::WcStatus;

constexpr std::uint64_t kRegion = simulate::kDefaultRegion.address;
constexpr std::uint64_t kReceive = simulate::kEndlessReceives.address;

std::size_t count_of(const Recording& recording, const std::function<bool(const wire::Packet&)>& test) {
  return static_cast<std::size_t>(
      std::ranges::count_if(recording, [&](const Recorded& each) { return test(each.packet()); }));
}
std::size_t requests_in(const Recording& recording) {
  return count_of(recording, [](const wire::Packet& packet) { return packet.info().is_request(); });
}

TEST(Nic, TheNineScenariosEndInTheirStatusAndFlag) {
  struct Case {
    const char* name;
    wire::WcStatus status;
    std::optional<ResponderFlag> flag;
  };
  for (const auto& [name, status, flag] : {Case{"healthy", kSuccess},
                                           {"S1", kRetryExcErr},
                                           {"S2", kRetryExcErr},
                                           {"S3", kRetryExcErr},
                                           {"S4", kRnrRetryExcErr},
                                           {"S5", kRemAccessErr, ResponderFlag::kAccess},
                                           {"S6", kRemAccessErr, ResponderFlag::kRange},
                                           {"S7", kRemAccessErr, ResponderFlag::kPd},
                                           {"S8", kRemAccessErr, ResponderFlag::kRkey},
                                           {"S9", kRemInvRdReqErr, ResponderFlag::kOp}}) {
    for (const std::string_view profile : site::profile_names()) {
      const Bench bench(simulate::load_scenario(name, site::load_profile(std::string(profile))));
      const auto refusals = bench.completed(1, Queue::kResponder);
      EXPECT_EQ(bench.status(), status == kRemInvRdReqErr && profile != "rdma-ip" ? kRemInvReqErr : status)
          << name << " " << profile;
      EXPECT_EQ(refusals.empty() ? std::nullopt : refusals[0].flag, flag) << name << " " << profile;
    }
  }
}

TEST(Nic, EachWrongRequestGetsItsStatus) {
  struct Case {
    const char* why;
    wire::WcStatus status;
    std::string scenario;
  };
  const std::string windows = R"(
memory_regions:
  - {rkey: 1, length: 64KiB, access: [local_write, mw_bind]}
  - {rkey: 2, length: 4KiB, access: [remote_write], window: {type: 1, region: 1}}
  - {rkey: 3, length: 4KiB, access: [remote_write, zero_based], window: {type: 2, region: 1, qpn: 0x12}}
)";
  for (const auto& [why, status, scenario] : {
           Case{"a type 1 window", kSuccess, windows + "connections: {count: 2, work: {op: write, rkey: 2}}"},
           {"a type 2 window", kSuccess, windows + "connections: {work: {op: write, rkey: 3, address: 3072}}"},
           {"another QP's type 2 window", kRemAccessErr,
            windows + "connections: {count: 2, work: {op: write, rkey: 3}}"},
           {"past a window's end", kRemAccessErr, windows + "connections: {work: {op: write, rkey: 2, offset: 3073}}"},
           {"a right that only the window has", kRemAccessErr, windows + "connections: {work: {op: write, rkey: 1}}"},
           {"an invalidated window", kRemAccessErr,
            windows + "connections: {work: [{op: send, invalidate: 3}, {op: write, rkey: 3}]}"},
           {"invalidating a window", kSuccess, windows + "connections: {work: {op: send, invalidate: 3}}"},
           {"invalidating a type 1 window", kRemAccessErr, windows + "connections: {work: {op: send, invalidate: 2}}"},
           {"an empty WRITE is not checked", kSuccess, "connections: {work: {op: write, rkey: 9, length: 0}}"},
           {"a misaligned atomic", kRemInvReqErr, "connections: {work: {op: fetch_add, offset: 4}}"},
           {"a right that the QP lacks", kRemInvReqErr,
            "connections: {responder: {access: [remote_write]}, work: {op: read}}"},
           {"unequal MTUs", kRemInvReqErr, "connections: {responder: {mtu: 512}, work: {op: write, length: 4096}}"},
           {"a READ with unequal MTUs", kBadRespErr,
            "connections: {responder: {mtu: 512}, work: {op: read, length: 4096}}"},
           {"a SEND larger than its receive", kRemInvReqErr, "connections: {receives: {length: 10}, work: {op: send}}"},
           {"a receive with a bad lkey", kRemOpErr, "connections: {receives: {lkey: 9}, work: {op: send}}"},
           {"a bad lkey", kLocProtErr, "connections: {work: [{op: write}, {op: write, lkey: 9}]}"},
           {"a receive that comes late", kSuccess, "connections: {receives: {at: 2ms}, work: {op: send}}"},
           {"a WRITE with immediate needs a receive", kRnrRetryExcErr,
            "connections: {receives: {count: 0}, work: {op: write, immediate: 1}}"},
           {"another partition", kRetryExcErr, "connections: {responder: {pkey: 0x8001}, work: {op: write}}"},
           {"a peer in ERR", kRetryExcErr, "{connections: {work: {op: write}}, events: {qpn: 0x12, state: ERR}}"},
           {"a datagram beyond the MTU", kLocLenErr, "connections: {service: ud, work: {op: send, length: 1025}}"},
       }) {
    EXPECT_EQ(Bench(scenario).status(), status) << why;
  }
}

TEST(Nic, TransitionsNeedTheirAttributesAndErrIsLeftThroughReset) {
  std::vector<wire::WcStatus> statuses;
  nic::Nic device(
      {.address = kRequester, .on_completion = [&](const nic::Completion& each) { statuses.push_back(each.status); }});
  const auto fails_with = [](const char* text) { return ThrowsMessage<nic::VerbError>(HasSubstr(text)); };
  device.create_qp(0x11, wire::Service::kRc, 1);
  EXPECT_THAT([&] { device.modify_qp(0x11, QpState::kRts, {}, UINT32_MAX); },
              fails_with("cannot go from RESET to RTS"));
  device.modify_qp(0x11, QpState::kInit, {}, UINT32_MAX);
  EXPECT_THAT([&] { device.post_send(0x11, {}); }, fails_with("in INIT"));
  EXPECT_THAT([&] { device.modify_qp(0x11, QpState::kRtr, {}, ~std::uint32_t{wire::kRqPsn}); },
              fails_with("needs rq_psn"));
  device.connect(0x11, {});
  device.post_send(0x11, {.count = 2});
  device.post_receive(0x11, {});
  device.modify_qp(0x11, QpState::kErr);
  device.post_send(0x11, {});
  EXPECT_EQ(statuses, std::vector(4, kWrFlushErr));
  EXPECT_THAT([&] { device.modify_qp(0x11, QpState::kRts, {}, UINT32_MAX); }, fails_with("cannot go from ERR to RTS"));
}

TEST(Nic, ARecoveredQpWorksAgain) {
  const Bench bench(simulate::load_scenario("S1"));
  std::vector<wire::WcStatus> statuses;
  for (const nic::Completion& each : bench.completed(0, Queue::kSend)) statuses.push_back(each.status);
  EXPECT_EQ(statuses, (std::vector{kSuccess, kSuccess, kRetryExcErr, kSuccess, kSuccess}));
}

TEST(Nic, SqdHoldsNewWorkUntilRts) {
  const Bench bench(R"(
connections: {work: {op: write, at: 2us}}
events: [{host: requester, qpn: 0x11, state: SQD, at: 1us}, {host: requester, qpn: 0x11, state: RTS, at: 9us}])");
  EXPECT_EQ(bench.taps[0].at(0).time, 9000);
}

TEST(Nic, TheRetryCountersAreSeparate) {
  const Bench bench(R"(
connections: {retry_cnt: 2, rnr_retry: 3, receives: {count: 0}, work: {op: send}}
faults: {action: drop, packets: naks, after: 1, count: 2})");
  EXPECT_EQ(bench.status(), kRnrRetryExcErr);
  EXPECT_EQ(requests_in(bench.taps[0]), 6U);
}

TEST(Nic, SelectiveRepeatResendsOnlyWhatWasLost) {
  const std::string loss = "connections: {work: {op: write, length: 8192}}\nfaults: {action: drop, psn: 2, count: 1}\n";
  EXPECT_EQ(requests_in(Bench(loss).taps[0]), 14U);
  const Bench selective(simulate::parse_scenario(loss + "profile: {selective_repeat: true}"));
  EXPECT_EQ(requests_in(selective.taps[0]), 9U);
  EXPECT_EQ(selective.memory(1, kRegion, 8192), selective.initial(0, kDefaultLocalAddress, 8192));
  EXPECT_EQ(text_of(check(selective.taps[1])), "");
}

TEST(Nic, CreditsHoldSendsBack) {
  const std::string sends =
      "connections: {receives: {count: 3}, rnr_retry: 0, work: [{op: send}, {op: send, count: 9, at: 5us}]}";
  EXPECT_EQ(requests_in(Bench(sends).taps[0]), 4U);
  EXPECT_EQ(requests_in(Bench(sends, "softroce").taps[0]), 10U);
}

TEST(Nic, AResponseIsDroppedAtTheFirstStageThatRefusesIt) {
  const auto drops = [](const std::string& fault) {
    const nic::Counters counters =
        Bench("connections: {work: {op: read, length: 4096}}\nfaults: " + fault).outcome.hosts[0].counters;
    return std::array{counters.drop1, counters.drop2, counters.drop3};
  };
  using Drops = std::array<std::uint64_t, 3>;
  EXPECT_EQ(drops("{action: duplicate, packets: read_responses, psn: 1}"), (Drops{1, 0, 0}));
  EXPECT_EQ(drops("{action: drop, packets: read_responses, psn: 1, count: 1}"), (Drops{0, 2, 0}));
  EXPECT_EQ(drops("{action: corrupt, where: sender, packets: read_responses, psn: 1, field: payload_length}"),
            (Drops{0, 0, 1}));
}

TEST(Nic, ARetryFetchSeesTheCompletionsBeforeIt) {
  nic::WorkStore store;
  store.reset(10);
  store.add({}, 2);
  store.add({}, 4);
  store.erase(12);
  store.modify(13);
  EXPECT_EQ(store.all().size(), 2U);
  EXPECT_EQ(store.fetch_for_retry(), 13);
  EXPECT_EQ(store.all().size(), 1U);
}

TEST(Nic, AnAtomicIsExecutedOnceHoweverOftenItArrives) {
  const Bench bench(R"(
connections: {work: [{op: fetch_add, add: 5}, {op: compare_swap, compare: 1, swap: 2, local_address: 64}]}
faults: {action: drop, packets: acks, count: 3})");
  const auto value = [](const std::vector<std::uint8_t>& bytes) { return load_native<std::uint64_t>(bytes, 0); };
  const std::uint64_t before = value(bench.initial(1, kRegion, 8));
  EXPECT_EQ(value(bench.memory(1, kRegion, 8)), before + 5);
  EXPECT_EQ(value(bench.memory(0, kDefaultLocalAddress, 8)), before);
  EXPECT_EQ(value(bench.memory(0, 64, 8)), before + 5);
}

TEST(Nic, UcLosesOnlyTheBrokenMessage) {
  const Bench bench(
      "connections: {service: uc, work: {op: send, length: 3000, count: 3}}\nfaults: {action: drop, psn: 4}");
  EXPECT_EQ(bench.completed(0, Queue::kSend).size(), 3U);
  EXPECT_EQ(bench.completed(1, Queue::kReceive).size(), 2U);
  EXPECT_EQ(bench.taps[0].size(), 9U);
  EXPECT_EQ(bench.memory(1, kReceive, 3000), bench.initial(0, kDefaultLocalAddress, 3000));
}

TEST(Nic, UdChecksTheQkeyAndLeavesRoomForTheGrh) {
  const Bench bench("connections: {service: ud, work: {op: send, length: 100, immediate: 5}}");
  EXPECT_EQ(bench.completed(1, Queue::kReceive).at(0).immediate, 5U);
  EXPECT_EQ(bench.memory(1, kReceive + 40, 100), bench.initial(0, kDefaultLocalAddress, 100));
  EXPECT_EQ(
      Bench("connections: {service: ud, responder: {qkey: 1}, work: {op: send}}").outcome.hosts[1].counters.discarded,
      1U);
}

TEST(Nic, XrcTakesItsReceiveFromTheNamedSrq) {
  const std::string start =
      "connections: {service: xrc, receives: {count: 1}, work: [{op: send, srq: 1}, {op: send, srq: ";
  EXPECT_EQ(Bench(start + "2}]}").status(), kSuccess);
  EXPECT_EQ(Bench(start + "1}]}").status(), kRnrRetryExcErr);
}

TEST(Nic, APageFaultIsAnRnrNakOnce) {
  const Bench bench(R"(
memory_regions: {rkey: 1, access: [local_write, remote_write, on_demand]}
connections: {work: {op: write, length: 8192, count: 2}})");
  EXPECT_EQ(bench.outcome.hosts[0].rnr_naks, 1U);
  EXPECT_EQ(bench.outcome.hosts[0].successes, 2U);
  EXPECT_EQ(text_of(check(bench.taps[1], {.at = kResponder, .context = &bench.outcome.context})), "");
}

TEST(Nic, CongestionControlAndPausesEachSpareTheQueue) {
  const auto drops = [](const std::string& control, const std::string& link) {
    const Bench bench(simulate::parse_scenario("profile: {congestion_control: " + control +
                                               "}\nlinks: {to: responder, rate: 100G, queue: 400KB" + link +
                                               "}\nsnap_length: 64\nconnections: {work: {op: write, length: 2MiB}}"));
    return bench.outcome.hosts[1].queue_drops;
  };
  EXPECT_GT(drops("none", ", ecn: {max: 50KB}"), 0U);
  EXPECT_EQ(drops("dcqcn", ", ecn: {max: 50KB}"), 0U);
  EXPECT_EQ(drops("rttcc", ""), 0U);
  EXPECT_EQ(drops("none", ", pfc: {}"), 0U);
}

TEST(Nic, DcqcnHalvesOnACnpAndRecovers) {
  nic::CcModule cc(site::CongestionControl::kDcqcn, 100e9);
  cc.on_cnp(0);
  EXPECT_EQ(cc.rate(), 50e9);
  cc.on_sent(1000, 55 * nic::kMicrosecond);
  EXPECT_EQ(cc.rate(), 75e9);
  cc.on_sent(1000, 5000 * nic::kMicrosecond);
  EXPECT_EQ(cc.rate(), 100e9);
}

TEST(Nic, UnlimitedRetriesAreCutOff) {
  EXPECT_TRUE(Bench("connections: {rnr_retry: 7, receives: {count: 0}, work: {op: send}}").outcome.endless);
}

TEST(Pipeline, OneCycleTooSlowHoldsForShortReadsAndCollapsesForLongOnes) {
  const auto run = [](std::uint32_t ii, std::uint32_t size) {
    return simulate::pipeline_for_reads({{.initiation_interval = ii}}, size);
  };
  const auto share = [](const simulate::PipelineReport& report) { return report.goodput / report.line_goodput; };
  const simulate::PipelineReport fast = run(11, 64 << 10);
  EXPECT_NEAR(fast.settings.cycles(fast.arrival_time), 11.06, 0.001);
  EXPECT_GT(share(fast), 0.99);
  const simulate::PipelineReport short_reads = run(12, 4 << 10);
  EXPECT_NEAR(share(short_reads), 11.06 / 12, 0.005);
  EXPECT_EQ(short_reads.statistics.dropped, 0U);
  const simulate::PipelineReport long_reads = run(12, 16 << 10);
  EXPECT_LT(share(long_reads), 0.1);
  // The backlog grows by 0.94 cycle a packet.
  EXPECT_NEAR(static_cast<double>(long_reads.statistics.first_overflow_packet), 12.8 * 64, 15);
}

}  // namespace
}  // namespace rocescope::test
