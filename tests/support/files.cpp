#include "tests/support/files.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

namespace rocescope::test {

namespace fs = std::filesystem;

fs::path source_path(std::string_view relative) { return fs::path(ROCESCOPE_SOURCE_DIR) / relative; }
fs::path program_path(std::string_view name) { return fs::path(ROCESCOPE_BINARY_DIR) / name; }
fs::path corpus_path(std::string_view relative) { return fs::path(ROCESCOPE_CORPUS_DIR) / relative; }

std::vector<fs::path> sorted_entries(const fs::path& folder) {
  std::vector<fs::path> paths(fs::directory_iterator(folder), {});
  std::ranges::sort(paths);
  return paths;
}

std::vector<fs::path> sample_captures() {
  std::vector<fs::path> paths = sorted_entries(source_path("captures"));
  std::erase_if(paths, [](const fs::path& path) { return path.extension() != ".pcap"; });
  return paths;
}

std::string read_file(const fs::path& path) {
  const std::ifstream in(path, std::ios::binary);
  if (!in) throw std::runtime_error("cannot read " + path.string());
  std::ostringstream content;
  content << in.rdbuf();
  return content.str();
}

Scratch::Scratch() {
  std::string name = fs::temp_directory_path() / "rocescope-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot create " + name);
  folder_ = name;
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

std::string Scratch::write(std::string_view name, std::string_view content) const {
  fs::create_directories((folder_ / name).parent_path());
  std::ofstream(path(name), std::ios::binary) << content;
  return path(name);
}

}  // namespace rocescope::test
