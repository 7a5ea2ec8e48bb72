#pragma once

#include <span>
#include <stdexcept>
#include <string>

namespace rocescope::cli {

// A higher status wins over a lower one.
enum ExitStatus : int {
  kDone = 0,
  kMatched = 1,  // A violation, an unmet expectation, or --fail-on.
  kTrouble = 2,  // Bad usage, a bad input or a failed write.
};

class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

using Arguments = std::span<const std::string>;

// Each takes the arguments after its name. Any exception ends the program with its message and kTrouble.
ExitStatus run_analyze(Arguments arguments);
ExitStatus run_timeline(Arguments arguments);
ExitStatus run_extract(Arguments arguments);
ExitStatus run_merge(Arguments arguments);
ExitStatus run_explain(Arguments arguments);
ExitStatus run_check(Arguments arguments);
ExitStatus run_simulate(Arguments arguments);
ExitStatus run_pipeline(Arguments arguments);
ExitStatus run_arbitration(Arguments arguments);

}  // namespace rocescope::cli
