#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "libdecode/capture/byte_source.h"
#include "libdecode/capture/error.h"
#include "libdecode/session/analyze.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace rocescope::test {
namespace {

using testing::HasSubstr;

// Words of a small vocabulary: compressible, and long enough for several blocks of every format.
std::string sample_content() {
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp): the same every run.
  std::string content;
  while (content.size() < 500'000) content += std::to_string(random() % 3000 * 7919) + " ";
  return content;
}

class Decompress : public testing::TestWithParam<const char*> {
 protected:
  struct Unpacked {
    std::string content;
    bool ended_early = false;
  };

  std::string packed(const std::string& content) const {
    const std::string tool = GetParam();
    return run({tool, "-c", tool == "lz4" ? "-B4" : "-1"}, scratch.write("plain", content)).out;
  }
  Unpacked unpacked(const std::string& bytes, std::size_t step = 70'000) const {
    const auto source = capture::decompress(capture::open_bytes(scratch.write("packed", bytes)));
    std::string content;
    std::vector<std::uint8_t> buffer(step);
    while (const std::size_t count = source->read(buffer))
      content.append(reinterpret_cast<char*>(buffer.data()), count);
    return {content, source->ended_early()};
  }

  Scratch scratch;
};

TEST_P(Decompress, ACutFileGivesAllThatTheToolGives) {
  const std::string content = sample_content();
  const std::string whole = packed(content);
  std::vector<std::size_t> cuts;
  for (std::size_t bytes = 1; bytes <= 12; ++bytes) cuts.insert(cuts.end(), {3 + bytes, whole.size() - bytes});
  for (std::size_t part = 1; part < 40; ++part) cuts.push_back(whole.size() * part / 40);
  std::size_t most = 0;
  for (const std::size_t cut : cuts) {
    const Unpacked ours = unpacked(whole.substr(0, cut), cut % 2 == 0 ? 70'000 : 1000);
    const std::string theirs = run({GetParam(), "-dc"}, scratch.path("packed")).out;
    EXPECT_GE(ours.content.size(), theirs.size()) << cut;
    EXPECT_TRUE(content.starts_with(ours.content)) << cut;
    EXPECT_TRUE(ours.ended_early) << cut;
    most = std::max(most, theirs.size());
  }
  EXPECT_GT(most, content.size() / 2);
}

TEST_P(Decompress, ReadsStreamsThatAreJoinedPaddedOrNested) {
  const std::string content = sample_content();
  const Unpacked joined = unpacked(packed(content) + packed("") + packed("tail") + std::string(512, '\0'));
  EXPECT_TRUE(joined.content == content + "tail");
  EXPECT_FALSE(joined.ended_early);
  EXPECT_TRUE(unpacked(packed("head") + packed("tail").substr(0, 2)).ended_early);
  const std::string inner = packed("twice");
  EXPECT_EQ(unpacked(packed(inner), 1).content, "twice");
  EXPECT_TRUE(unpacked(packed(inner.substr(0, inner.size() - 1))).ended_early);
}

TEST_P(Decompress, DamageIsAnError) {
  std::string bytes = packed(sample_content());
  EXPECT_THROW(unpacked(bytes + "this is not another stream"), capture::ReadError);
  std::string wrong_trailer = bytes;
  wrong_trailer[bytes.size() - (GetParam() == std::string("gzip") ? 6 : 2)] ^= 1;
  EXPECT_THROW(unpacked(wrong_trailer), capture::ReadError);
  bytes.replace(bytes.size() / 2, 8, "damaged!");
  EXPECT_THROW(unpacked(bytes), capture::ReadError);
}

TEST_P(Decompress, ACutCaptureKeepsItsLastNakAndSaysThatItIsCut) {
  const std::string whole = packed(read_file(source_path("captures/s8-rkey.pcap")));
  const auto report = session::analyze_file(scratch.write("cut", whole.substr(0, whole.size() - 4)), {});
  EXPECT_EQ(report.count(result::State::kFailed), 1U);
  EXPECT_THAT(report.warnings, testing::ElementsAre(HasSubstr("cut short")));
  EXPECT_THAT(session::analyze_file(scratch.write("cut", whole.substr(0, 9)), {}).error.value_or(""),
              HasSubstr("cut short"));
}

INSTANTIATE_TEST_SUITE_P(Formats, Decompress, testing::Values("gzip", "zstd", "lz4", "xz", "bzip2"),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace rocescope::test
