#include <gmock/gmock.h>

#include "libdecode/site/context_file.h"
#include "tests/support/lab.h"
#include "tests/support/recording.h"

namespace rocescope::test {
namespace {

using testing::HasSubstr;

site::Context parse(const std::string& text) { return site::read_context(site::Yaml::parse(text, "qps.yaml")); }

constexpr const char* kClean =
    "queue_pairs:\n"
    "  - {host: 192.0.2.1, qpn: 17, peer: {host: 192.0.2.2, qpn: 18}, mtu: 1024, retry_cnt: 7}\n"
    "memory_regions:\n"
    "  - {host: 192.0.2.2, rkey: 4660, address: 139637976727552, length: 65536, access: [remote_write, remote_read]}\n";

TEST(Context, ReadsTheSameHoweverItIsSaved) {
  std::string utf16 = "\xFF\xFE";
  for (const char c : std::string(kClean)) utf16 += std::string{c, '\0'};
  for (
      const std::string& text : {
          std::string("\xEF\xBB\xBF") + kClean,
          utf16,
          site::context_yaml(parse(kClean)),
          std::string("---\r\nQueue_Pairs:\r\n  - HOST: '::ffff:192.0.2.1'\r\n    QPN: 0x000011\r\n    Peer: {Host: "
                      "192.0.2.2, qpn: 0X12}\r\n    <<: {mtu: IBV_MTU_1024, retry-cnt: 7}\r\n"
                      "memory-regions:\r\n  - host: 192.0.2.2\r\n    rkey: 0x1234\r\n    address: 0x7F0000000000\r\n   "
                      " length: 65_536\r\n    pd:\r\n"
                      "    access: IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ\r\n"),
          std::string(
              R"({"queue_pairs": [{"host": "192.0.2.1", "qpn": 17, "peer": {"host": "192.0.2.2", "qpn": "0x12"}, "mtu": 3, "retry_cnt": 7}],)"
              "\n\t"
              R"("memory_regions": [{"host": "192.0.2.2", "rkey": 4660, "address": 139637976727552, "length": 65536, "access": 6}]})"),
      }) {
    EXPECT_EQ(parse(text), parse(kClean)) << text;
  }
  EXPECT_EQ(parse(kClean).memory_regions.at(0).address, 0x7F0000000000U);
}

TEST(Context, NamesTheLineAndTheCause) {
  const std::string start = "queue_pairs:\n  - host: 192.0.2.1\n    qpn: 1\n";
  std::string bomb = "a0: &a0 [1, 1, 1, 1, 1, 1, 1, 1]\n";
  for (int level = 1; level < 12; ++level) {
    const std::string alias = "*a" + std::to_string(level - 1) + ", ";
    bomb.append("a" + std::to_string(level))
        .append(": &a" + std::to_string(level))
        .append(" [")
        .append(alias)
        .append(alias)
        .append(alias)
        .append(alias)
        .append("]\n");
  }
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {start + "    retry_count: 7\n", "qps.yaml:4: unknown key 'retry_count'"},
           {start + "    retry_cnt: 8\n", "qps.yaml:4: retry_cnt must be a whole number from 0 to 7"},
           {start + "    QPN: 2\n", "qps.yaml:4: qpn is given twice"},
           {start + "    mtu: 1500\n", "qps.yaml:4: mtu is the QP's path MTU"},
           {start + "    pd: 0017\n", "qps.yaml:4: '0017' is ambiguous"},
           {start + "    access: [remote_wirte]\n", "qps.yaml:4: unknown access flag"},
           {start + "  - {host: node-a, qpn: 1}\n", "qps.yaml:4: 'node-a' is no IP address"},
           {start + "  - {host: 192.0.2.1}\n", "qps.yaml:4: qpn is missing"},
           {start + "  - {host: 192.0.2.1, qpn: 1, pd: 2}\n", "qps.yaml:4: 192.0.2.1 QP 0x1 is listed twice"},
           {start + "---\nmemory_regions: []\n", "qps.yaml:5: a second document"},
           {"queue_pairs: [\n", "qps.yaml:2: "},
           {"", "not empty"},
           {std::string(100, '['), "nested deeper than"},
           {bomb, "more than"},
       }) {
    const auto read = [&input = text] { parse(input); };
    EXPECT_THAT(read, testing::ThrowsMessage<site::FileError>(HasSubstr(message)));
  }
}

TEST(Context, ThatTheWireContradictsMakesNothingCertain) {
  const LabCase& lab = lab_case("s8_stale_warm");
  const result::Request refused = analyze(load(lab.requester)).connections.at(0).verdict->request.value();
  const site::Context tiny{.memory_regions = {{lab.connections[0].ends[1].host, *refused.rkey, refused.address, 1}}};
  const result::Verdict verdict = analyze(load(lab.requester), &tiny).connections.at(0).verdict.value();
  EXPECT_NE(verdict.confidence, result::Confidence::kCertain);
  EXPECT_THAT(verdict.summary(), HasSubstr("The context file was not used"));
}

TEST(Context, DecidesEveryAccessErrorOfThePrograms) {
  const LabCase& over = lab_case("s6_one_byte_over_warm");
  EXPECT_THAT(analyze(load(over.requester), &over.context).connections.at(0).verdict.value().summary(),
              HasSubstr("ends 1 byte past it"));
  for (const LabCase& lab : lab_cases()) {
    const auto report = analyze(load(lab.responder), &lab.context);
    for (const LabCase::Connection& truth : lab.connections) {
      if (truth.status != wire::WcStatus::kRemAccessErr) continue;
      const result::Verdict& verdict = find_connection(report, truth)->verdict.value();
      EXPECT_TRUE(verdict.confidence == result::Confidence::kCertain &&
                  info_of(verdict.candidates.at(0)).id == lab.scenario)
          << lab.name << ": " << verdict.summary();
    }
  }
}

}  // namespace
}  // namespace rocescope::test
