#include <gtest/gtest.h>

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <sstream>

#include "libdecode/session/analyze.h"
#include "tests/support/files.h"
#include "tests/support/lab.h"
#include "tests/support/process.h"
#include "tests/support/recording.h"

namespace rocescope::test {
namespace {

using wire::Packet;
using wire::RareFields;

struct Field {
  const char* name;
  unsigned headers;  // The opcode must have one of these; 0 for the BTH.
  std::uint64_t (*value)(const Packet&, const RareFields&);
};

#define FIELD(name, headers, expression)                                                              \
  Field {                                                                                             \
    "infiniband." name, headers,                                                                      \
        []([[maybe_unused]] const Packet& p, [[maybe_unused]] const RareFields& r) -> std::uint64_t { \
          return expression;                                                                          \
        }                                                                                             \
  }

constexpr std::array kFields{
    FIELD("bth.opcode", 0, p.opcode),
    FIELD("bth.se", 0, r.solicited),
    FIELD("bth.m", 0, r.migrated),
    FIELD("bth.padcnt", 0, r.pad_count),
    FIELD("bth.p_key", 0, r.pkey),
    FIELD("bth.destqp", 0, p.dest_qp),
    FIELD("bth.a", 0, p.ack_request),
    FIELD("bth.psn", 0, p.psn.value()),
    FIELD("reth.va", wire::kReth | wire::kAtomicEth, p.address),
    FIELD("reth.r_key", wire::kReth | wire::kAtomicEth, p.rkey),
    FIELD("reth.dmalen", wire::kReth, p.dma_length),
    FIELD("aeth.syndrome", wire::kAeth, p.syndrome),
    FIELD("aeth.msn", wire::kAeth, p.msn),
    FIELD("atomiceth.swapdt", wire::kAtomicEth, r.swap_or_add),
    FIELD("atomiceth.cmpdt", wire::kAtomicEth, r.compare),
    FIELD("atomicacketh.origremdt", wire::kAtomicAckEth, r.original_value),
    FIELD("deth.q_key", wire::kDeth, r.qkey),
    FIELD("deth.srcqp", wire::kDeth, r.source_qp),
};

// Returns the number of packets compared.
std::size_t expect_tshark_agrees(const std::string& path) {
  std::vector<std::string> command{"tshark", "-r", path, "-T", "fields", "-E", "occurrence=f"};
  for (const Field& field : kFields) command.insert(command.end(), {"-e", field.name});
  std::istringstream lines(run(command).out);
  std::size_t compared = 0;
  for (std::size_t number = 1; const Recorded& recorded : load(path)) {
    std::string line;
    std::getline(lines, line);
    std::vector<std::string> theirs;
    boost::split(theirs, line, boost::is_any_of("\t"));
    const Packet packet = recorded.packet(number++);
    EXPECT_EQ(packet.kind == wire::Kind::kRdma, !theirs.at(0).empty()) << path << ", frame " << packet.frame;
    if (packet.kind != wire::Kind::kRdma || packet.info().service == wire::Service::kRd) continue;
    ++compared;
    for (std::size_t index = 0; index < kFields.size(); ++index) {
      const Field& field = kFields[index];
      if (field.headers != 0 && !packet.info().has(field.headers)) continue;
      const std::string& text = theirs.at(index);
      EXPECT_EQ(field.value(packet, rare_fields(packet)), text == "True" ? 1 : std::strtoull(text.c_str(), nullptr, 0))
          << path << ", frame " << packet.frame << ", " << field.name;
    }
  }
  return compared;
}

TEST(Tshark, AgreesOnEveryHeaderFieldOfTheSamples) {
  Recording all;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(source_path("captures"))) {
    if (entry.path().extension() == ".pcap") std::ranges::copy(load(entry), std::back_inserter(all));
  }
  for (const char* name : {"healthy_atomic", "healthy_ipv6", "healthy_vlan", "healthy_uc", "healthy_ud"})
    std::ranges::copy(load(lab_case(name).requester), std::back_inserter(all));
  const Scratch scratch;
  EXPECT_GT(expect_tshark_agrees(save(all, scratch.path("all"))), 500U);
}

TEST(Tshark, AgreesOnNativeInfiniBandAndRoceV1) {
  SKIP_WITHOUT_CORPUS();
  for (const char* name :
       {"ib-native-erf-rping.pcap", "ib-native-erf-ipoib-cm.pcap", "mlx-mixed-rocev1-rocev2-capture-drops.pcap"}) {
    const std::string path = corpus_path("public-captures/rdma") / name;
    EXPECT_GT(expect_tshark_agrees(path), 40U);
    for (const Recorded& recorded : load(path)) ASSERT_NE(recorded.packet().icrc, wire::Icrc::kBad) << name;
  }
}

TEST(PublicCaptures, RaiseNoAlarmButForTheOneRealFailure) {
  SKIP_WITHOUT_CORPUS();
  for (const auto& path : sorted_entries(corpus_path("public-captures/rdma"))) {
    const auto report = session::analyze_file(path, {});
    EXPECT_GT(report.rdma_packets, 0U) << path;
    if (path.string().find("psn-reused") == std::string::npos) {
      EXPECT_EQ(alarms_of(report), "") << path;
    } else {
      EXPECT_TRUE(has_finding(report, "psn_reused") && report.count(result::State::kFailed) == 1) << alarms_of(report);
    }
  }
}

}  // namespace
}  // namespace rocescope::test
