#include "tests/fuzz/targets.h"

#include <gtest/gtest.h>

#include "tests/support/files.h"

namespace rocescope::test {
namespace {

class Fuzz : public testing::TestWithParam<FuzzTarget> {};

TEST_P(Fuzz, TakesItsSeedsAndEveryInputThatOnceBrokeIt) {
  const std::vector<std::string> seeds = GetParam().seeds();
  ASSERT_GE(seeds.size(), 4);
  for (const std::string& seed : seeds) {
    ASSERT_NO_THROW(GetParam().run(seed));
    ASSERT_NO_THROW(GetParam().run(seed.substr(0, seed.size() / 2)));
  }
  for (const std::filesystem::path& path : sorted_entries(source_path("tests/fuzz/finds"))) {
    if (!path.filename().string().starts_with(GetParam().name)) continue;
    EXPECT_NO_THROW(GetParam().run(read_file(path))) << path;
  }
}

INSTANTIATE_TEST_SUITE_P(Targets, Fuzz, testing::ValuesIn(fuzz_targets().begin(), fuzz_targets().end()),
                         [](const auto& each) { return std::string(each.param.name); });

}  // namespace

// Names the tests.
void PrintTo(const FuzzTarget& target, std::ostream* out) {  // NOLINT(readability-identifier-naming)
  *out << target.name;
}

}  // namespace rocescope::test
