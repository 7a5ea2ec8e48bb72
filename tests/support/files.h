#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace rocescope::test {

std::filesystem::path source_path(std::string_view relative);  // In the repository.
std::filesystem::path program_path(std::string_view name);     // Built beside the tests.
std::vector<std::filesystem::path> sample_captures();          // The pcap files directly in captures/, sorted.

// The large corpus that is kept outside the repository. Tests that use it start with SKIP_WITHOUT_CORPUS().
std::filesystem::path corpus_path(std::string_view relative);
#define SKIP_WITHOUT_CORPUS()                                                   \
  if (!std::filesystem::exists(rocescope::test::corpus_path("softroce/cases"))) \
  GTEST_SKIP() << "ROCESCOPE_CORPUS_DIR holds no corpus"

std::vector<std::filesystem::path> sorted_entries(const std::filesystem::path& folder);
std::string read_file(const std::filesystem::path& path);

// A folder that is removed with this object.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const std::filesystem::path& folder() const { return folder_; }
  std::string path(std::string_view name) const { return folder_ / name; }
  std::string write(std::string_view name, std::string_view content) const;  // Returns the path.

 private:
  std::filesystem::path folder_;
};

}  // namespace rocescope::test
