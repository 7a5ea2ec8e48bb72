#pragma once

#include "app/cli/output.h"
#include "libdecode/session/analyze.h"

// What the commands that end in a report of verdicts have in common.
namespace rocescope::cli {

inline constexpr Option kFormatOption{"format,f", "FORMAT", "text (default), json, csv, junit or html"};
inline constexpr Option kAllOption{"all,a", "", "in text, list every connection, with its traffic and latency"};
inline constexpr Option kFailOnOption{
    "fail-on", "STATE",
    "exit with 1 if a connection, or an attempt at one, 'failed'; with 'recovered', if any is not shown to be healthy"};

class ReportSettings {
 public:
  explicit ReportSettings(const Options& options);

  // Writes the report, and its problems on standard error.
  ExitStatus deliver(const session::Part& part, const session::Settings& analysis) const;

 private:
  std::string format_;
  bool all_;
  bool may_fail_;
  result::State failing_;
  Output output_;
};

}  // namespace rocescope::cli
