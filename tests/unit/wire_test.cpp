#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "libdecode/base/text.h"
#include "libdecode/wire/build.h"
#include "libdecode/wire/cm.h"
#include "libdecode/wire/icrc.h"
#include "libdecode/wire/qp_state.h"
#include "tests/support/conversation.h"
#include "tests/support/lab.h"
#include "tests/support/transforms.h"

namespace rocescope::test {
namespace {

using namespace wire;  // NOLINT(google-build-using-namespace): it is what this file tests.
using testing::HasSubstr;

Recorded from_hex(LinkType link, std::string hex) {
  std::erase(hex, ' ');
  Recorded recorded{.link = link};
  for (std::size_t at = 0; at < hex.size(); at += 2)
    recorded.bytes.push_back(static_cast<std::uint8_t>(std::stoi(hex.substr(at, 2), nullptr, 16)));
  return recorded;
}

// Its ICRC, and those below, were computed by an independent bitwise routine.
constexpr const char* kIpv4Write =
    "456a0044 00014000 4011b63a c0000201 c0000202 c13212b7 00300000 0a70ffff 00000012 80000064 00007f00 00001000 "
    "00001234 00000005 68656c6c 6f000000 f95fa5d1";
constexpr const char* kMacs = "020000000002 020000000001";

TEST(Psn, DistanceTakesTheShortWayRound) {
  EXPECT_EQ(Psn(0xFFFFFF).distance_to(Psn(0)), 1);
  EXPECT_EQ(Psn(1).distance_to(Psn(0xFFFFFE)), -3);
  EXPECT_EQ(Psn(0).distance_to(Psn(0x7FFFFF)), 0x7FFFFF);
  EXPECT_EQ(Psn(0).distance_to(Psn(0x800000)), -0x800000);
  EXPECT_EQ(Psn(2) - 5, Psn(0xFFFFFD));
}

TEST(Icrc, MatchesIndependentVectors) {
  for (const Recorded& vector : {
           from_hex(LinkType::kRaw, kIpv4Write),
           from_hex(
               LinkType::kRaw,
               "66a00132 00301140 20010db8 00000000 00000000 00000001 20010db8 00000000 00000000 00000002 c13212b7 "
               "00300000 0a70ffff 00000012 80000064 00007f00 00001000 00001234 00000005 68656c6c 6f000000 a20dceda"),
           from_hex(LinkType::kRaw,
                    "45c2003c 00024000 4011b5e9 c0000202 c0000201 000012b7 00280000 8100ffff 40000011 00000000 "
                    "00000000 00000000 00000000 00000000 4aac5117"),
           from_hex(LinkType::kEthernet,
                    std::string(kMacs) + "8915 60200000 00141b40 00000000 00000000 0000ffff c0000202 00000000 00000000 "
                                         "0000ffff c0000201 1140ffff 00000011 00000064 62000003 edbdfa08"),
       }) {
    EXPECT_EQ(vector.packet().icrc, Icrc::kGood);
    Recorded damaged = vector;
    damaged.bytes[damaged.bytes.size() - 5] ^= 1;
    EXPECT_EQ(damaged.packet().icrc, Icrc::kBad);
    damaged.bytes.pop_back();
    EXPECT_EQ(damaged.packet().icrc, Icrc::kNotChecked);
  }
}

TEST(Icrc, NamesTheMistakeThatGivesTheValueSeen) {
  // Python's zlib.crc32 over the vector, with the named step changed.
  for (const auto& [icrc, mistake] : {std::pair("00000000", "zero"),
                                      {"d1a55ff9", "wrong order"},
                                      {"06a05a2e", "inversion"},
                                      {"bf2e877a", "TTL"},
                                      {"6252ffb4", "0xFF bytes"}}) {
    const std::string hex(kIpv4Write);
    const Recorded recorded = from_hex(LinkType::kRaw, hex.substr(0, hex.size() - 8) + icrc);
    EXPECT_THAT(icrc_mistake(recorded.packet()), HasSubstr(mistake));
  }
}

TEST(Decode, FindsThePacketBehindEveryLinkLayer) {
  const std::string macs(kMacs);
  for (const auto& [link, header] : std::vector<std::pair<LinkType, std::string>>{
           {LinkType::kEthernet, macs + "0800"},
           {LinkType::kEthernet, macs + "88a8 0005 8100 6007 0800"},
           {LinkType::kLinuxSll, "0000 0001 0006 020000000001 0000 0800"},
           {LinkType::kLinuxSll2, "0800 0000 00000002 0001 00 06 020000000001 0000"},
           {LinkType::kNull, "02000000"},
           {LinkType::kLoop, "00000002"},
           {LinkType::kIpv4, ""},
           {LinkType::kErf, "0000000000000000 02 04 0064 0000 0052 0000" + macs + "0800"},
           {LinkType::kRaw, "45000060 00000000 402f0000 cb007101 cb007102 20000800 00000007"},
       }) {
    const Recorded recorded = from_hex(link, header + kIpv4Write);
    const Packet packet = recorded.packet();
    EXPECT_TRUE(packet.kind == Kind::kRdma && packet.icrc == Icrc::kGood) << header;
    EXPECT_EQ(std::tuple(packet.dest_qp, packet.psn.value(), packet.address, packet.rkey, packet.dma_length,
                         packet.payload_length),
              std::tuple(0x12U, 100U, 0x7f0000001000U, 0x1234U, 5U, 5));
  }
}

TEST(Decode, TellsOtherTrafficFromRdma) {
  const std::string write(kIpv4Write);
  const auto kind_with = [&](const std::string& from, const std::string& to, DecodeOptions options = {}) {
    const Recorded recorded = from_hex(LinkType::kRaw, std::string(write).replace(write.find(from), from.size(), to));
    return decode(recorded.frame(), options).kind;
  };
  EXPECT_EQ(kind_with("12b7", "12b9"), Kind::kUltraEthernet);
  EXPECT_EQ(kind_with("12b7", "1000"), Kind::kUdp);
  EXPECT_EQ(kind_with("12b7", "1000", {0x1000}), Kind::kRdma);
  EXPECT_EQ(kind_with("0a70", "0a71"), Kind::kMalformed) << "header version 1";
  EXPECT_EQ(kind_with("00300000", "001c0000"), Kind::kMalformed) << "too short for its RETH";
  EXPECT_EQ(kind_with("00014000", "00010010"), Kind::kOtherIp) << "a later fragment";
  EXPECT_EQ(from_hex(LinkType::kRaw,
                     "45000038 00000000 40060000 c0000201 c0000202 11112222 00000000 00000000 50180000 00000000 "
                     "4d504120 49442052 6571204672616d65")
                .packet()
                .kind,
            Kind::kIwarp);
}

RC_GTEST_PROP(Build, IsTheInverseOfDecode,
              (std::uint8_t opcode, std::uint64_t address, std::uint32_t word, std::uint16_t size)) {
  Packet packet;
  packet.opcode = opcode;
  packet.network = static_cast<Network>(size % 3);
  packet.source = Address::ipv4(word);
  packet.psn = Psn(word);
  packet.dest_qp = word >> 8;
  packet.address = address;
  packet.rkey = packet.immediate = packet.dma_length = word;
  packet.msn = word >> 8;
  packet.syndrome = static_cast<std::uint8_t>(word);
  packet.payload_length = size % 4097;
  packet.vlan = size % 2;
  const RareFields rare{
      .pkey = size, .source_qp = word >> 8, .xrc_srq = word >> 8, .compare = address, .original_value = address};
  Recorded recorded;
  build_frame(packet, rare, {}, recorded.bytes);

  const Packet decoded = recorded.packet();
  RC_ASSERT(decoded.kind == Kind::kRdma && decoded.icrc == Icrc::kGood &&
            decoded.payload_length == packet.payload_length);
  std::vector<std::uint8_t> again;
  build_frame(decoded, rare_fields(decoded), captured_payload(decoded), again);
  RC_ASSERT(again == recorded.bytes);
}

TEST(Opcodes, HaveTheStandardsHeaderSizes) {
  for (const auto& [opcode, bytes] : {std::pair(0x00, 0),
                                      {0x0B, 20},
                                      {0x0E, 0},
                                      {0x10, 4},
                                      {0x12, 12},
                                      {0x13, 28},
                                      {0x17, 4},
                                      {0x1C, 20},
                                      {0x2B, 20},
                                      {0x4A, 28},
                                      {0x51, 8},
                                      {0x65, 12},
                                      {0xAA, 20},
                                      {0xB1, 4}}) {
    EXPECT_EQ(opcode_info(static_cast<std::uint8_t>(opcode)).header_bytes, bytes) << opcode;
  }
  for (const int undefined : {0x15, 0x2C, 0x31, 0x60, 0xE0})
    EXPECT_EQ(opcode_info(static_cast<std::uint8_t>(undefined)).operation, Operation::kUnknown);
}

TEST(Aeth, TablesHaveTheStandardsValues) {
  for (const auto& [code, credits] : {std::pair(0, 0U), {4, 4U}, {5, 6U}, {9, 24U}, {30, 32768U}})
    EXPECT_EQ(credits_of(static_cast<std::uint8_t>(code)), credits);
  EXPECT_EQ(credits_of(31), std::nullopt);
  for (const auto& [code, microseconds] : {std::pair(0, 655360), {1, 10}, {3, 30}, {12, 640}, {17, 3840}, {31, 491520}})
    EXPECT_EQ(rnr_wait(static_cast<std::uint8_t>(kRnrNak + code)), microseconds * kMicrosecond);
  EXPECT_EQ(ack_timeout(14), 67108864);
  EXPECT_TRUE(is_reserved(0x40) && is_reserved(0x65) && is_reserved(0x80));
}

TEST(SourcePort, IsLinuxsHashOfTheTwoQps) {
  EXPECT_EQ(source_port_for(0x11, 0x12), 0xC132);
  EXPECT_EQ(source_port_for(0x12345, 0xABCDE), 0xC2B9);
}

TEST(Cm, AStartingPsnIsWhatItsSenderReceivesFirst) {
  const Recording recording = load(lab_case("stock_rping").requester);
  std::map<std::uint32_t, Psn> expected;
  std::size_t checked = 0;
  for (const Recorded& recorded : recording) {
    const Packet packet = recorded.packet();
    if (const auto message = decode_cm(packet); message && message->offer)
      expected[message->offer->qpn] = message->offer->starting_psn;
    if (!packet.info().is_request() || !expected.contains(packet.dest_qp)) continue;
    EXPECT_EQ(packet.psn, expected.extract(packet.dest_qp).mapped());
    ++checked;
  }
  EXPECT_EQ(checked, 2U);
}

TEST(Text, KeepsUsersTextHarmless) {
  EXPECT_EQ(printable("a\x1b[31m\n\xff\xc3\xa9\xe2\x80"), "a\\x1b[31m\\x0a\\xff\xc3\xa9\\xe2\\x80");
  EXPECT_EQ(duration_text(67108864), "67.1 ms");
  EXPECT_EQ(Address::parse("::FFFF:192.0.2.1"), Address::parse("192.0.2.1"));
  EXPECT_EQ(Address::parse("fe80::1%eth0")->text(), "fe80::1");
}

}  // namespace
}  // namespace rocescope::test
