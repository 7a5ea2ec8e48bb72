#pragma once

#include <string>
#include <vector>

namespace rocescope::test {

struct Finished {
  int status = 0;  // 128 + the signal, if one ended it.
  std::string out;
  std::string err;
};

// Runs a program from PATH, without a shell.
Finished run(const std::vector<std::string>& command, const std::string& input_file = "/dev/null");
Finished rocescope(std::vector<std::string> arguments, const std::string& input_file = "/dev/null");

}  // namespace rocescope::test
