#include "libdecode/capture/reader.h"

#include <gmock/gmock.h>
#include <pcap/pcap.h>

#include <random>

#include "libdecode/capture/error.h"
#include "libdecode/session/analyze.h"
#include "tests/support/files.h"
#include "tests/support/lab.h"
#include "tests/support/pcapng.h"
#include "tests/support/process.h"
#include "tests/support/transforms.h"

namespace rocescope::test {
namespace {

using testing::HasSubstr;

// False if libpcap cannot read the file.
bool expect_libpcap_agrees(const std::filesystem::path& path) {
  std::array<char, PCAP_ERRBUF_SIZE> error{};
  const std::unique_ptr<pcap_t, decltype(&pcap_close)> file(
      pcap_open_offline_with_tstamp_precision(path.c_str(), PCAP_TSTAMP_PRECISION_NANO, error.data()), pcap_close);
  if (!file) return false;
  Recording theirs;
  pcap_pkthdr* header = nullptr;
  const u_char* bytes = nullptr;
  int status = 0;
  while ((status = pcap_next_ex(file.get(), &header, &bytes)) == 1)
    theirs.push_back({header->ts.tv_sec * kSecond + header->ts.tv_usec, {bytes, bytes + header->caplen}, header->len});
  if (status != PCAP_ERROR_BREAK) return false;

  const Recording ours = load(path);
  EXPECT_EQ(ours.size(), theirs.size()) << path;
  for (std::size_t index = 0; index < std::min(ours.size(), theirs.size()); ++index) {
    // libpcap gives a simple packet block time 0.
    EXPECT_TRUE(ours[index].bytes == theirs[index].bytes && ours[index].wire_length == theirs[index].wire_length &&
                (theirs[index].time == 0 || ours[index].time == theirs[index].time))
        << path << ", frame " << index + 1;
  }
  return true;
}

TEST(Reader, AgreesWithLibpcapOnTheSamples) {
  const Scratch scratch;
  for (const auto& sample : sample_captures()) {
    EXPECT_TRUE(expect_libpcap_agrees(sample));
    for (const char* format : {"pcapng", "pcap", "modpcap"}) {
      run({"editcap", "-F", format, sample, scratch.path(format)});
      EXPECT_TRUE(expect_libpcap_agrees(scratch.path(format)));
    }
  }
}

TEST(Reader, AgreesWithLibpcapOnThePublicCaptures) {
  SKIP_WITHOUT_CORPUS();
  std::size_t compared = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(corpus_path("public-captures")))
    compared += entry.is_regular_file() && expect_libpcap_agrees(entry) ? 1 : 0;
  EXPECT_GT(compared, 70U);
}

TEST(Reader, TakesSectionsAndInterfacesThatDiffer) {
  Pcapng first(false);
  first.interface(1, 0);
  first.interface(101, 2, first.option(9, "\x8A") + first.option(14, first.number(100, 8)));
  first.packet(0, 1500000, "abc");
  first.block(0x1234, "an unknown block");
  first.packet(1, 512, "de");
  first.block(5, first.number(0, 4) + first.number(0, 8) + first.option(5, first.number(7, 8)));
  Pcapng second(true);
  second.interface(113, 3, second.option(9, "\x09"));
  second.packet(0, 42, "f");
  second.block(3, second.number(5, 4) + "ghi");
  const Scratch scratch;
  const std::string path = scratch.write("mixed", first.text + second.text);

  std::vector<std::tuple<Nanoseconds, int, std::string>> frames;
  for (const Recorded& each : load(path))
    frames.emplace_back(each.time, static_cast<int>(each.link), std::string(each.bytes.begin(), each.bytes.end()));
  EXPECT_EQ(frames,
            (decltype(frames){{1500000000, 1, "abc"}, {100500000000, 101, "de"}, {42, 113, "f"}, {42, 113, "ghi"}}));
  EXPECT_THAT(session::analyze_file(path, {}).findings.back().summary, HasSubstr("dropped 7 packets"));
}

TEST(Reader, ReportsWhatCameBeforeTheDamageAndItsOffset) {
  const Scratch scratch;
  const std::string whole = read_file(source_path("captures/s8-rkey.pcap"));
  const auto report = session::analyze_file(scratch.write("damaged", whole + std::string(64, '\xFF')), {});
  EXPECT_THAT(report.error.value(), HasSubstr("damaged at offset " + std::to_string(whole.size())));
  EXPECT_EQ(report.count(result::State::kFailed), 1U);
}

TEST(Reader, AFileThatEndsMidRecordIsOnlyAWarning) {
  const Scratch scratch;
  Recording many;
  for (int copy = 0; copy < 40; ++copy)
    std::ranges::copy(load(source_path("captures/healthy-mixed.pcap")), std::back_inserter(many));
  const std::string plain = save(many, scratch.path("plain"));
  for (const std::string& content : {read_file(plain), run({"gzip", "-c"}, plain).out}) {
    const auto report = session::analyze_file(scratch.write("cut", content.substr(0, content.size() * 9 / 10)), {});
    EXPECT_EQ(report.error, std::nullopt);
    EXPECT_EQ(report.warnings.size(), 1U);
    EXPECT_GT(report.packets, many.size() / 2);
  }
}

TEST(Reader, GivesTheSameReportWithAnyNumberOfThreads) {
  const Scratch scratch;
  Recording all;
  for (const LabCase& lab : lab_cases()) std::ranges::copy(load(lab.requester), std::back_inserter(all));
  const std::string path = save(all, scratch.path("all"));
  const auto json = [&](const char* jobs, const char* feed = R"(exec "$@" <"$0")") {
    return run({"sh", "-c", feed, path, program_path("rocescope"), "analyze", "--format", "json", "--jobs", jobs, "-"})
        .out;
  };
  EXPECT_THAT(json("1"), HasSubstr("\"packets\":" + std::to_string(all.size())));
  EXPECT_TRUE(json("1") == json("4"));
  EXPECT_TRUE(json("1") == json("2", R"(gzip -1 <"$0" | "$@")"));
}

TEST(Reader, SurvivesAnyChangedBytes) {
  const Scratch scratch;
  run({"editcap", "-F", "pcapng", "-s", "100", source_path("captures/s3-response-loss.pcap"), scratch.path("ng")});
  run({"editcap", "-F", "pcap", "-s", "330", source_path("captures/healthy-cm-rping.pcap"), scratch.path("old")});
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp): the same every run.
  std::size_t damaged = 0;
  for (int round = 0; round < 1000; ++round) {
    std::string content = read_file(scratch.path(round % 2 == 0 ? "ng" : "old"));
    for (int edits = 1 + round % 40; edits > 0; --edits)
      content[random() % content.size()] = static_cast<char>(random());
    damaged += session::analyze_file(scratch.write("changed", content), {}).error ? 1 : 0;
  }
  EXPECT_TRUE(damaged > 100 && damaged < 950) << damaged;
}

}  // namespace
}  // namespace rocescope::test
