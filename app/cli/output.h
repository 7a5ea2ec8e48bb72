#pragma once

#include <functional>
#include <iosfwd>
#include <optional>
#include <span>
#include <string>

#include "app/cli/options.h"
#include "libdecode/report/page.h"

namespace rocescope::cli {

// Throws UsageError if the command reads the file: as an operand, a capture in one, or an option's value.
void refuse_inputs(const std::string& path, const Options& options);

// Throws UsageError, which ends with the advice, if the file is a capture or may be one.
void refuse_capture(const std::string& path, const std::string& advice = {});

// Where a command's result goes: standard output, or a file that is written whole or not at all.
class Output {
 public:
  // Takes --output, and refuses an input, a capture, and a place that cannot be written.
  explicit Output(const Options& options);

  report::TextStyle style() const;
  void write(const std::function<void(std::ostream&)>& content) const;

 private:
  std::optional<std::string> path_;
};

}  // namespace rocescope::cli
