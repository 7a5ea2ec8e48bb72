#include "app/cli/analysis_options.h"

#include <sched.h>

#include <algorithm>

#include "app/cli/terminal.h"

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

session::Settings read_settings(const Options& options) {
  const auto port = static_cast<std::uint16_t>(options.number("udp-port", 1, UINT16_MAX).value_or(wire::kRocePort));
  const auto jobs = static_cast<unsigned>(options.number("jobs", 1, kMostJobs).value_or(usable_cores()));
  const std::vector<std::string> logs = options.all("log");
  if (!logs.empty() && std::ranges::count(logs, "-") + std::ranges::count(options.operands(), "-") > 1)
    throw UsageError("standard input can be read only once");
  session::Settings settings = session::load_settings({options.text("context"), options.text("profile"), logs});
  settings.decode.udp_port = port;
  settings.jobs = jobs;
  if (settings.log) {
    for (const std::string& warning : settings.log->warnings) complain("warning: " + warning);
  }
  return settings;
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
