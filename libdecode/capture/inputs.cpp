#include "libdecode/capture/inputs.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "libdecode/capture/error.h"
#include "libdecode/capture/reader.h"
#include "libdecode/capture/staged_file.h"

namespace rocescope::capture {
namespace {

namespace fs = std::filesystem;

void add_folder(const fs::path& folder, std::set<fs::path>& visited, std::vector<Input>& inputs) {
  std::error_code error;
  if (!visited.insert(fs::canonical(folder, error)).second) return;
  std::vector<fs::directory_entry> entries;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator(); entry.increment(error))
    entries.push_back(*entry);
  if (error) inputs.push_back({folder.string(), true, "cannot list the folder: " + error.message()});
  std::ranges::sort(entries, {},
                    [](const fs::directory_entry& entry) -> const std::string& { return entry.path().native(); });
  for (const fs::directory_entry& entry : entries) {
    // Another run's unfinished output would be gone by its turn.
    if (entry.path().filename().native().starts_with(StagedFile::kPrefix)) continue;
    // Pipes and devices could block for ever. A broken link is kept, so that it is reported.
    if (entry.is_directory(error)) {
      add_folder(entry.path(), visited, inputs);
    } else if (entry.is_regular_file(error) || error) {
      inputs.push_back({entry.path().string(), true});
    }
  }
}

}  // namespace

std::vector<Input> find_inputs(std::span<const std::string> paths) {
  std::vector<Input> inputs;
  std::set<fs::path> visited;
  for (const std::string& path : paths) {
    std::error_code error;
    if (path != "-" && fs::is_directory(path, error)) {
      add_folder(path, visited, inputs);
    } else {
      inputs.push_back({path});
    }
  }
  return inputs;
}

bool is_no_capture(const std::string& path) {
  try {
    open_capture(path);
  } catch (const ReadError& error) {
    return dynamic_cast<const NotACapture*>(&error) != nullptr;
  }
  return false;
}

}  // namespace rocescope::capture
