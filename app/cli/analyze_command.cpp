#include <fmt/core.h>

#include "app/cli/analysis_options.h"
#include "app/cli/live_analysis.h"
#include "app/cli/one_capture.h"
#include "app/cli/report_options.h"
#include "app/cli/terminal.h"
#include "libdecode/base/text.h"
#include "libdecode/capture/live.h"
#include "libdecode/session/analyze_taps.h"

namespace rocescope::cli {
namespace {

Syntax syntax() {
  return {
      "Usage: rocescope analyze [OPTIONS] PATH...\n"
      "       rocescope analyze [OPTIONS] --interface NAME\n\n"
      "Says which connections failed, why, which frames prove it, and what to do.\n"
      "A PATH is a pcap or pcapng file (plain, gz, zst, lz4, xz or bz2), a folder, or - for standard input.\n"
      "From an interface or a pipe, trouble is told as it happens, and Ctrl-C writes the report.",
      {kFormatOption,
       kOutputOption,
       kAllOption,
       kFailOnOption,
       {"taps", "", "the files are one run seen at several points, in any order"},
       kJoinOption,
       {"shard", "I/N", "take only the I-th of N shares of the files, from 1; see rocescope merge"},
       {"interface,i", "NAME", "capture from this network interface"},
       {"filter", "BPF", "with --interface, a capture filter such as 'udp port 4791 or arp or icmp'"},
       kContextOption,
       kProfileOption,
       kLogOption,
       kUdpPortOption,
       kJobsOption},
      "Examples:\n"
      "  rocescope analyze job.pcap\n"
      "  rocescope analyze --taps client.pcap server.pcap --context qps.yaml\n"
      "  rocescope analyze --format html --output report.html captures/\n"
      "  ssh node7 tcpdump -U -i mlx5_0 -s 256 -w - | rocescope analyze -\n\n"
      "Exit status: 0 done; 1 --fail-on matched; 2 bad usage, a bad input or a failed write."};
}

void check_usage(const Options& options) {
  if (options.has("interface") && !options.operands().empty()) throw UsageError("--interface takes no files");
  if (!options.has("interface") && options.operands().empty()) throw UsageError("name a capture file or a folder");
  if (options.has("filter") && !options.has("interface")) throw UsageError("--filter needs --interface");
  if (options.has("shard") && options.has("log"))
    throw UsageError("a log is matched against all captures at once, so give --log to merge and not to a shard");
  for (const auto& [one, other] : {std::pair("taps", "join"),
                                   {"taps", "shard"},
                                   {"interface", "taps"},
                                   {"interface", "join"},
                                   {"interface", "shard"}}) {
    if (options.has(one) && options.has(other))
      throw UsageError(fmt::format("--{} and --{} do not go together", one, other));
  }
  refuse_joined_pipes(options);
}

std::optional<session::Shard> shard_option(const Options& options) {
  const auto text = options.text("shard");
  if (!text) return std::nullopt;
  const std::size_t slash = text->find('/');
  const std::uint64_t index = parse_number(text->substr(0, slash)).value_or(0);
  const std::uint64_t count = slash == std::string::npos ? 0 : parse_number(text->substr(slash + 1)).value_or(0);
  if (index < 1 || index > count || count > session::Shard::kMost)
    throw UsageError(
        fmt::format("--shard takes I/N, with I from 1 to N and N up to {}, not '{}'", session::Shard::kMost, *text));
  return session::Shard{static_cast<std::uint32_t>(index), static_cast<std::uint32_t>(count)};
}

session::Part analyze_inputs(const Options& options, const session::Settings& analysis) {
  const std::vector<std::string>& paths = options.operands();
  const std::optional<session::Shard> shard = shard_option(options);
  if (options.has("interface") || (paths.size() == 1 && capture::is_pipe(paths[0]) && !shard && !options.has("taps"))) {
    session::Part part;
    part.report.captures.push_back(analyze_live(options, analysis));
    return part;
  }
  const std::vector<capture::Input> inputs = capture::find_captures(paths);
  ProgressBar bar;
  const auto show = [&](double share) { bar.show(share); };
  if (options.has("taps")) return {session::analyze_run(inputs, analysis, show)};
  return session::analyze_batch(inputs, options.has("join"), shard, analysis, show);
}

}  // namespace

ExitStatus run_analyze(Arguments arguments) {
  const auto options = Options::parse(syntax(), arguments);
  if (!options) return kDone;
  check_usage(*options);
  const ReportSettings reporting(*options);
  const session::Settings settings = read_settings(*options);
  return reporting.deliver(analyze_inputs(*options, settings), settings);
}

}  // namespace rocescope::cli
