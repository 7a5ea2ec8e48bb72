#include "app/cli/analysis_options.h"

#include <sched.h>

#include <algorithm>

#include "app/cli/terminal.h"
#include "libdecode/site/context_file.h"

namespace rocescope::cli {
namespace {

constexpr std::uint64_t kMostJobs = 1024;

// A batch scheduler grants fewer cores than the machine has.
unsigned usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? static_cast<unsigned>(CPU_COUNT(&cores))
                                                         : std::thread::hardware_concurrency();
}

}  // namespace

AnalysisSettings::AnalysisSettings(const Options& options) {
  if (const auto path = options.text("context")) context_ = std::make_unique<site::Context>(site::load_context(*path));
  if (const auto name = options.text("profile")) {
    profile_ = site::load_profile(*name);
    if (!context_) context_ = std::make_unique<site::Context>();
    site::complete_from_profile(*context_, profile_);
  }
  options_.context = context_.get();
  options_.decode.udp_port =
      static_cast<std::uint16_t>(options.number("udp-port", 1, UINT16_MAX).value_or(wire::kRocePort));
  options_.jobs = static_cast<unsigned>(options.number("jobs", 1, kMostJobs).value_or(usable_cores()));
}

std::optional<site::Log> read_logs(const Options& options) {
  const std::vector<std::string> paths = options.all("log");
  if (paths.empty()) return std::nullopt;
  if (std::ranges::count(paths, "-") + std::ranges::count(options.operands(), "-") > 1)
    throw UsageError("standard input can be read only once");
  site::Log log = site::load_logs(paths);
  for (const std::string& warning : log.warnings) complain("warning: " + warning);
  return log;
}

std::optional<wire::Address> host_option(const Options& options, const std::string& name) {
  const auto text = options.text(name);
  if (!text) return std::nullopt;
  const auto host = wire::Address::parse(*text);
  if (!host) throw UsageError("--" + name + " takes an IP address, a GID or lid:N");
  return host;
}

ExitStatus report_problems(const result::CaptureReport& capture) {
  const std::string name = capture.files.size() == 1 ? capture.files.front() + ": " : "";
  for (const std::string& warning : capture.warnings) complain(std::string("warning: ").append(name).append(warning));
  if (!capture.error) return kDone;
  complain(name + *capture.error);
  return kTrouble;
}

}  // namespace rocescope::cli
