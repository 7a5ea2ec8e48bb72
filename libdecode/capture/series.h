#pragma once

#include <span>
#include <string>
#include <vector>

#include "libdecode/capture/inputs.h"

// Which files belong together, in which order, and where their names show a hole.
namespace rocescope::capture {

struct SeriesFile {
  Input input;
  std::vector<std::string> copies;  // Files that hold nothing but its packets, or the first of them.
  bool counted_on = false;          // Its counter shows that it follows the file before it.
  std::string hole;                 // Why it does not follow that file.
  std::string missing;              // The hole's first file, if its name is known and it is not there.
};
using Series = std::vector<SeriesFile>;

// Gathers the files of each series, in the order of their first packets, where the first of them stood.
// Files that were named one by one and belong to no series form one together. A file without packets stays alone.
std::vector<Series> group_rotated(std::span<const Input> inputs);

}  // namespace rocescope::capture
