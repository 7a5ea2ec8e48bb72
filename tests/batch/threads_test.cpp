#include <gmock/gmock.h>

#include "tests/support/files.h"
#include "tests/support/process.h"
#include "tests/support/transforms.h"

// Captures large enough to start every thread. ThreadSanitizer runs these.
namespace rocescope::test {
namespace {

class Threads : public testing::Test {
 protected:
  void SetUp() override {
    const std::string scenario = scratch.write("scenario.yaml", R"(
snap_length: 128
log: errors
connections: {count: 16, psn_step: 7919, window: 64, work: {op: write, length: 16KiB, count: 100}}
faults: {action: drop, rate: 0.002})");
    ASSERT_EQ(rocescope({"simulate", scenario, "--output", folder}).status, 0);
    ASSERT_GT(std::filesystem::file_size(requester), 3 << 20);
  }

  // Returns the report.
  static std::string expect_same_with_threads(std::vector<std::string> arguments) {
    arguments.insert(arguments.end(), {"--format", "json", "--jobs", "1"});
    const Finished alone = rocescope(arguments);
    arguments.back() = "6";
    const Finished together = rocescope(arguments);
    EXPECT_EQ(alone.status, 0) << alone.err;
    EXPECT_EQ(together.status, 0) << together.err;
    EXPECT_EQ(together.out, alone.out);
    return together.out;
  }

  const Scratch scratch;
  const std::string folder = scratch.path("run");
  const std::string requester = folder + "/requester.pcap";
};

TEST_F(Threads, ChangeNoReportOfAFileOrOfTaps) {
  ASSERT_EQ(run({"zstd", "-q", requester}).status, 0);
  expect_same_with_threads({"analyze", requester});
  expect_same_with_threads({"analyze", requester + ".zst"});
  expect_same_with_threads({"analyze", "--taps", requester, folder + "/responder.pcap"});
  expect_same_with_threads({"check", requester});
}

TEST_F(Threads, ChangeNoReportOfAFolderOrOfRotatedFiles) {
  expect_same_with_threads({"analyze", folder, source_path("captures")});
  for (const std::string& path : {requester, folder + "/responder.pcap"}) {
    const Recording whole = load(path);
    save(sliced(whole, 0, whole.size() / 2), path);
    save(sliced(whole, whole.size() / 2, whole.size()), path + "1");
  }
  EXPECT_THAT(expect_same_with_threads({"analyze", "--join", folder}), testing::HasSubstr(R"("captures":2,)"));
}

TEST_F(Threads, ChangeNoReportOfAPipe) {
  const auto piped = [&](const char* jobs) {
    return run(
        {"sh", "-c", R"(cat "$1" | "$0" analyze - -f csv --jobs $2)", program_path("rocescope"), requester, jobs});
  };
  const Finished together = piped("4");
  EXPECT_EQ(together.status, 0) << together.err;
  EXPECT_THAT(together.out, testing::HasSubstr("recovered"));
  EXPECT_EQ(together.out, piped("1").out);
}

}  // namespace
}  // namespace rocescope::test
