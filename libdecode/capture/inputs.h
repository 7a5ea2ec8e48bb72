#pragma once

#include <span>
#include <string>
#include <vector>

namespace rocescope::capture {

struct Input {
  std::string path;
  bool from_folder = false;  // Found, not named: if it is no capture it is skipped, not an error.
  std::string error;         // Set for a folder that cannot be listed.
};

// Replaces each folder by the files below it, sorted by path. Links to folders are followed, each folder once.
std::vector<Input> find_inputs(std::span<const std::string> paths);

// Whether the file is readable and neither pcap nor pcapng.
bool is_no_capture(const std::string& path);

}  // namespace rocescope::capture
