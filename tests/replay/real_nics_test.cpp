#include <fmt/core.h>
#include <gmock/gmock.h>

#include <set>

#include "tests/replay/bench.h"

// What hardware does and Soft-RoCE does not: the simulator makes it, and `check` accepts it where the profile does.
namespace rocescope::test {
namespace {

using check::Rule;
using testing::ElementsAre;
using testing::HasSubstr;
using wire::ack_timeout;
using wire::WcStatus;

constexpr const char* kDeadPeer = R"(
connections: {timeout: 14, retry_cnt: 3, work: [{op: write}, {op: write, at: 10us}]}
faults: {action: drop, packets: requests, psn: 1})";
constexpr const char* kMixedWork = R"(
connections:
  count: 2
  work: [{op: write, length: 9000, count: 6}, {op: read, length: 5000, count: 6}, {op: send, length: 3000, count: 6},
         {op: fetch_add, add: 1, offset: 1MiB}, {op: write, count: 20, at: 3ms}, {op: read, count: 20, at: 3ms}])";
constexpr int kMixedRequests = 2 * (6 * 9 + 6 + 6 * 3 + 1 + 20 + 20);

Bench run(const std::string& profile, const std::string& rest) {
  return Bench(simulate::parse_scenario("profile: " + profile + "\n" + rest));
}

std::vector<wire::Packet> requests_of(const Recording& recording) {
  std::vector<wire::Packet> requests;
  for (const Recorded& each : recording) {
    if (each.packet().info().is_request()) requests.push_back(each.packet());
  }
  return requests;
}

std::vector<Nanoseconds> resend_intervals(const Bench& bench) {
  const std::vector<wire::Packet> requests = requests_of(bench.taps[0]);
  std::vector<Nanoseconds> intervals;
  for (std::size_t index = 2; index < requests.size(); ++index)
    intervals.push_back(requests[index].time - requests[index - 1].time);
  return intervals;
}

check::Findings check_at(const Bench& bench, std::size_t host, const site::Profile& profile) {
  return check(bench.taps[host], {profile, {}, bench.scenario.hosts[host].address, &bench.outcome.context});
}

std::string why_unchecked(const check::Findings& findings, Rule rule) {
  const auto found = std::ranges::find(findings.not_checked, rule, &check::NotChecked::rule);
  return found != findings.not_checked.end() ? found->reason : "";
}

void expect_accepted(const Bench& bench) {
  for (const std::size_t host : {0U, 1U}) {
    for (const site::Profile& profile : {site::Profile{}, bench.scenario.hosts[host].profile}) {
      SCOPED_TRACE(bench.scenario.hosts[host].name);
      EXPECT_EQ(text_of(check_at(bench, host, profile)), "");
      EXPECT_EQ(text_of(check(bench.taps[host], {.profile = profile, .context = &bench.outcome.context})), "");
      EXPECT_EQ(text_of(check(bench.taps[host], {profile})), "");
    }
  }
}

TEST(AdaptiveTimer, DoublesUpToTheTimeoutAndEndsAfterATime) {
  const Bench bench = run("{adaptive_retransmission: true}", kDeadPeer);
  // The next would come after 3 x 67 ms.
  EXPECT_THAT(resend_intervals(bench), ElementsAre(ack_timeout(10), ack_timeout(11), ack_timeout(12), ack_timeout(13),
                                                   ack_timeout(14), ack_timeout(14)));
  EXPECT_EQ(bench.status(), WcStatus::kRetryExcErr);
  expect_accepted(bench);
  EXPECT_THAT(text_of(check_at(bench, 0, site::load_profile("rdma-ip"))), HasSubstr("timeout_early"));
}

TEST(AdaptiveTimer, StartsShortAgainAfterProgress) {
  const Bench bench = run("{adaptive_retransmission: true, first_adaptive_timeout: 8}", R"(
connections: {work: [{op: write}, {op: write, at: 1000ms}]}
faults: [{action: drop, psn: 0, count: 3}, {action: drop, psn: 1, count: 1}])");
  EXPECT_EQ(bench.status(), WcStatus::kSuccess);
  EXPECT_EQ(resend_intervals(bench).back(), ack_timeout(8));
}

TEST(AdaptiveTimer, MayBeGivenAnyTotalTimeButMustKeepToAStatedOne) {
  const Bench bench = run("{adaptive_retransmission: true, total_timeout_ms: 8000}", kDeadPeer);
  EXPECT_EQ(bench.status(), WcStatus::kRetryExcErr);
  EXPECT_NEAR(requests_of(bench.taps[0]).back().time, 8 * kSecond, ack_timeout(14));
  expect_accepted(bench);
  EXPECT_THAT(why_unchecked(check_at(bench, 0, {}), Rule::kRetryLimit), HasSubstr("total_timeout_ms"));
  EXPECT_THAT(text_of(check_at(bench, 0, {.total_timeout_ms = 2000})), HasSubstr("retry_limit"));
}

TEST(AdaptiveTimer, ExcusesNoFixedTimerFromItsCount) {
  Bench bench = run("generic", kDeadPeer);
  bench.outcome.context.queue_pairs.begin()->second.settings.retry_cnt = 2;
  EXPECT_THAT(text_of(check_at(bench, 0, {})), HasSubstr("retry_limit"));
}

TEST(Spraying, ReordersAndDrawsNoNakOrResendWithOutOfOrderPlacement) {
  const Bench bench = run("{out_of_order_placement: true}",
                          std::string("links: {spray: {delay: 2ms, source_ports: true}}") + kMixedWork);
  const std::vector<wire::Packet> sent = requests_of(bench.taps[0]);
  EXPECT_EQ(sent.size(), kMixedRequests);
  EXPECT_EQ(bench.outcome.hosts[1].naks, 0U);
  EXPECT_EQ(bench.completed(0, nic::Completion::Queue::kSend).size(), 2 * 59U);
  EXPECT_EQ(bench.status(), WcStatus::kSuccess);
  EXPECT_EQ(bench.memory(1, simulate::kDefaultRegion.address, 9000).back(),
            bench.initial(0, simulate::kDefaultLocalAddress, 9000).back());
  EXPECT_FALSE(std::ranges::is_sorted(requests_of(bench.taps[1]), {}, &wire::Packet::ip_id));
  std::set<std::uint16_t> ports;
  for (const wire::Packet& packet : sent) ports.insert(packet.source_port);
  EXPECT_GT(ports.size(), sent.size() * 9 / 10);
}

TEST(Spraying, CostsResendsWithoutIt) {
  const Bench bench = run("generic", std::string("links: {spray: {delay: 1us}}") + kMixedWork);
  EXPECT_GT(bench.outcome.hosts[1].naks, 0U);
  EXPECT_GT(requests_of(bench.taps[0]).size(), kMixedRequests);
}

TEST(Spraying, IsNoViolationWithAnyRecovery) {
  for (const char* profile :
       {"{out_of_order_placement: true}", "{selective_repeat: true}", "generic",
        "{base: connectx, out_of_order_placement: true, selective_repeat: true, adaptive_retransmission: true}"}) {
    for (int seed = 0; seed < 24; ++seed) {
      SCOPED_TRACE(fmt::format("{}, seed {}", profile, seed));
      expect_accepted(run(profile, fmt::format("seed: {}\nlinks: {{spray: {{delay: {}us, source_ports: {}}}}}\n"
                                               "faults: {{action: drop, rate: {}}}{}",
                                               seed, std::array{1, 20, 3000}.at(seed % 3), seed % 2 == 0,
                                               seed < 12 ? 0 : 0.02, kMixedWork)));
    }
  }
}

TEST(OutOfOrderPlacement, LeavesALossToTheTimer) {
  const Bench bench = run("{base: rdma-ip, out_of_order_placement: true}", R"(
connections: {work: [{op: write}, {op: write, count: 4, at: 10us}]}
faults: {action: drop, packets: requests, psn: 2, count: 1})");
  EXPECT_EQ(bench.outcome.hosts[0].counters.timeouts, 1U);
  expect_accepted(bench);
  EXPECT_THAT(why_unchecked(check_at(bench, 1, {}), Rule::kNakMissing), HasSubstr("out-of-order"));
  EXPECT_THAT(text_of(check_at(bench, 1, site::load_profile("rdma-ip"))), HasSubstr("nak_missing"));
}

TEST(UnsignalledWork, NeedsNoAckRequest) {
  const Bench bench =
      run("{base: rdma-ip, ack_request_on_every_message: false}", "connections: {work: {op: write, count: 8}}");
  EXPECT_EQ(std::ranges::count(requests_of(bench.taps[0]), true, &wire::Packet::ack_request), 1);
  EXPECT_EQ(bench.outcome.hosts[0].counters.timeouts, 0U);
  expect_accepted(bench);
  EXPECT_THAT(text_of(check_at(bench, 0, site::load_profile("rdma-ip"))), HasSubstr("ack_request"));
}

}  // namespace
}  // namespace rocescope::test
