#include "app/cli/output.h"

#include <algorithm>
#include <filesystem>
#include <iostream>

#include "app/cli/command.h"
#include "app/cli/terminal.h"
#include "libdecode/capture/inputs.h"
#include "libdecode/capture/live.h"
#include "libdecode/capture/staged_file.h"

namespace rocescope::cli {

void refuse_inputs(const std::string& path, const Options& options) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent)) return;
  std::vector<std::string> inputs = options.operands();
  for (const char* option : {"context", "log", "profile"})
    std::ranges::copy(options.all(option), std::back_inserter(inputs));
  for (const capture::Input& input : capture::find_inputs(inputs)) {
    if (!std::filesystem::equivalent(path, input.path == "-" ? "/dev/stdin" : input.path, absent)) continue;
    // An earlier report may well lie in the folder.
    if (!input.from_folder || !capture::is_no_capture(input.path))
      throw UsageError("--output would overwrite the input " + input.path);
  }
}

void refuse_capture(const std::string& path, const std::string& advice) {
  if (capture::is_regular_file(path) && !capture::is_no_capture(path))
    throw UsageError("--output would overwrite " + path + ", which is a capture or cannot be read" + advice);
}

Output::Output(const Options& options) : path_(options.text("output")) {
  // Replacing the file behind /dev/stdout would lose what `>>` was meant to keep.
  if (path_ == "-" || path_ == "/dev/stdout") path_.reset();
  if (!path_) return;
  refuse_inputs(*path_, options);
  // As after `--output *.pcap`, where the report's name was forgotten.
  refuse_capture(*path_);
  const capture::StagedFile trial(*path_);  // Fails now, and not after hours of capturing.
}

report::TextStyle Output::style() const { return path_ ? report::TextStyle{} : standard_output_style(); }

void Output::write(const std::function<void(std::ostream&)>& content) const {
  if (path_) return capture::write_file(*path_, content);
  content(std::cout);
  flush_standard_output();
}

}  // namespace rocescope::cli
