#pragma once

#include <functional>
#include <iosfwd>
#include <optional>
#include <span>
#include <string>

#include "libdecode/report/page.h"

namespace rocescope::cli {

// Where a command's result goes: standard output, or a file that is written whole or not at all.
class Output {
 public:
  // Refuses a path that is one of the inputs.
  Output(std::optional<std::string> path, std::span<const std::string> inputs);

  report::TextStyle style() const;
  void write(const std::function<void(std::ostream&)>& content) const;

 private:
  std::optional<std::string> path_;
};

}  // namespace rocescope::cli
