#include <algorithm>

#include "app/cli/analysis_options.h"
#include "app/cli/output.h"
#include "app/cli/terminal.h"
#include "libdecode/diagnose/analyze_taps.h"
#include "libdecode/diagnose/log.h"
#include "libdecode/report/json.h"
#include "libdecode/report/text.h"

namespace rocescope::cli {
namespace {

using diagnose::State;

Syntax syntax() {
  return {
      "Usage: rocescope analyze [OPTIONS] PATH...\n\n"
      "Says which connections failed, why, which frames prove it, and what to do.\n"
      "A PATH is a pcap or pcapng file (plain, gz, zst, lz4, xz or bz2), a folder, or - for standard input.",
      {{"format,f", "FORMAT", "text (default) or json"},
       kOutputOption,
       {"all,a", "", "in text, list every connection, with its traffic and latency"},
       {"fail-on", "STATE", "exit with 1 if a connection is 'failed'; with 'recovered', if any is not healthy"},
       {"taps", "", "the files are one run seen at several points, in any order"},
       kContextOption,
       kProfileOption,
       kLogOption,
       kUdpPortOption,
       kJobsOption},
      "Examples:\n"
      "  rocescope analyze job.pcap\n"
      "  rocescope analyze --taps client.pcap server.pcap --context qps.yaml\n"
      "  rocescope analyze --format json --output report.json captures/\n\n"
      "Exit status: 0 done; 1 --fail-on matched; 2 bad usage, a bad input or a failed write."};
}

bool reaches(const diagnose::Report& report, State least) {
  return std::ranges::any_of(report.captures, [&](const diagnose::CaptureReport& capture) {
    return std::ranges::any_of(capture.connections,
                               [&](const diagnose::ConnectionReport& connection) { return connection.state >= least; });
  });
}

}  // namespace

ExitStatus run_analyze(Arguments arguments) {
  const auto options = Options::parse(syntax(), arguments);
  if (!options) return kDone;
  if (options->operands().empty()) throw UsageError("name a capture file or a folder");
  const std::string format = options->choice("format", {"text", "json"});
  const State fail_on =
      options->choice("fail-on", {"failed", "recovered"}) == "failed" ? State::kFailed : State::kRecovered;
  const AnalysisSettings settings(*options);

  const std::vector<capture::Input> inputs = capture::find_inputs(options->operands());
  const Output output(*options);
  const std::optional<site::Log> log = read_logs(*options);
  diagnose::Report report;
  {
    ProgressBar bar;
    report = (options->has("taps") ? diagnose::analyze_run : diagnose::analyze_files)(
        inputs, settings.get(), [&](double share) { bar.show(share); });
  }
  if (log) diagnose::apply_log(report, *log);

  ExitStatus status = options->has("fail-on") && reaches(report, fail_on) ? kMatched : kDone;
  for (const diagnose::CaptureReport& capture : report.captures) status = std::max(status, report_problems(capture));
  output.write([&](std::ostream& out) {
    if (format == "json") {
      report::write_json(report, out);
    } else {
      report::write_text(report, options->has("all") ? report::Detail::kEverything : report::Detail::kBrief,
                         output.style(), out);
    }
  });
  return status;
}

}  // namespace rocescope::cli
