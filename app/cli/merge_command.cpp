#include "app/cli/analysis_options.h"
#include "app/cli/report_options.h"
#include "libdecode/diagnose/logs/log.h"
#include "libdecode/report/analyze/json_reader.h"

namespace rocescope::cli {
namespace {

Syntax syntax() {
  return {
      "Usage: rocescope merge [OPTIONS] REPORT.json...\n\n"
      "Makes one report of several that analyze --format json wrote. Shards give the report of the undivided run.\n"
      "For the plots of HTML it reads the failed captures again, if their paths still lead to them.",
      {kFormatOption, kOutputOption, kAllOption, kFailOnOption, kLogOption, kUdpPortOption},
      "Example:\n"
      "  rocescope merge --format html --output report.html shard-*.json\n\n"
      "Exit status: 0 done; 1 --fail-on matched; 2 bad usage, a bad input, a missing shard or a failed write."};
}

}  // namespace

ExitStatus run_merge(Arguments arguments) {
  const auto options = Options::parse(syntax(), arguments);
  if (!options) return kDone;
  if (options->operands().empty()) throw UsageError("name the JSON reports");
  const AnalysisSettings settings(*options);
  const ReportSettings reporting(*options);
  const std::optional<site::Log> log = read_logs(*options);

  std::vector<session::Part> parts;
  std::vector<result::CaptureReport> unread;
  for (const std::string& path : options->operands()) {
    try {
      parts.push_back(report::read_json(path));
    } catch (const std::runtime_error& error) {
      unread.push_back({.files = {path}, .error = error.what()});
    }
  }
  session::AnalysisOptions analysis = settings.get();
  for (const session::Part& part : parts) {
    if (part.shard && part.shard->settings && !options->has("udp-port"))
      analysis.decode.udp_port = part.shard->settings->udp_port;
  }
  session::Part whole{session::merge(std::move(parts))};
  std::ranges::move(unread, std::back_inserter(whole.report.captures));
  if (log) diagnose::apply_log(whole.report, *log);
  return reporting.deliver(whole, analysis);
}

}  // namespace rocescope::cli
