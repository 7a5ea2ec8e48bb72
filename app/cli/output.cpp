#include "app/cli/output.h"

#include <filesystem>
#include <fstream>
#include <iostream>

#include "app/cli/command.h"
#include "app/cli/terminal.h"
#include "libdecode/capture/error.h"
#include "libdecode/capture/staged_file.h"

namespace rocescope::cli {

Output::Output(std::optional<std::string> path, std::span<const std::string> inputs) : path_(std::move(path)) {
  if (path_ == "-") path_.reset();
  if (!path_) return;
  for (const std::string& input : inputs) {
    std::error_code absent;
    if (std::filesystem::equivalent(*path_, input == "-" ? "/dev/stdin" : input, absent))
      throw UsageError("--output would overwrite the input " + input);
  }
}

report::TextStyle Output::style() const { return path_ ? report::TextStyle{} : standard_output_style(); }

void Output::write(const std::function<void(std::ostream&)>& content) const {
  if (!path_) {
    content(std::cout);
    flush_standard_output();
    return;
  }
  capture::StagedFile file(*path_);
  std::ofstream out(file.path(), std::ios::binary);
  content(out);
  out.close();
  if (!out) throw capture::WriteError("cannot write " + *path_ + ": " + std::generic_category().message(errno));
  file.commit();
}

}  // namespace rocescope::cli
