#include "app/cli/live_analysis.h"

#include <fmt/core.h>

#include <atomic>
#include <csignal>

#include "app/cli/terminal.h"
#include "libdecode/base/text.h"
#include "libdecode/report/analyze/text.h"
#include "libdecode/session/watch.h"

namespace rocescope::cli {
namespace {

constexpr std::size_t kMostLinesAtOnce = 10;

std::atomic<bool> interrupted = false;

void on_signals(std::initializer_list<int> signals, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  for (const int signal : signals) sigaction(signal, &action, nullptr);
}

void tell(const result::CaptureReport& so_far, std::span<const std::size_t> news) {
  for (const std::size_t index : news.first(std::min(news.size(), kMostLinesAtOnce))) {
    const result::ConnectionReport& connection = so_far.connections[index];
    const std::string status = report::status_text(*connection.verdict);
    complain(fmt::format("at {}: {} {}: {}{}{}", duration_text(connection.verdict->time - so_far.first_time),
                         upper_case(name_of(connection.state)), report::connection_text(connection), status,
                         status.empty() ? "" : "; ", report::cause_text(*connection.verdict)));
  }
  if (news.size() > kMostLinesAtOnce)
    complain(fmt::format("and {} with trouble", counted(news.size() - kMostLinesAtOnce, "more connection")));
}

}  // namespace

result::CaptureReport analyze_live(const Options& options, const session::Settings& analysis) {
  const std::optional<std::string> interface = options.text("interface");
  const std::string name = interface ? *interface : options.operands().front();
  const std::string filter = options.text("filter").value_or("");
  const auto open = [&](capture::Pulse pulse) {
    if (!interface) return capture::open_pipe(name, std::move(pulse));
    auto source = capture::open_interface(name, filter, std::move(pulse));
    complain(fmt::format("listening on {}; Ctrl-C ends the capture and writes the report", name));
    return source;
  };
  const auto stop = [](int /*signal*/) { interrupted = true; };
  on_signals({SIGINT, SIGTERM}, stop);
  // Under nohup it goes on. The handler stays, since a closing terminal and its shell each send one.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) on_signals({SIGHUP}, stop);
  session::Watched watched = session::watch(open, name, analysis, {[] { return !interrupted; }, tell});
  on_signals({SIGINT, SIGTERM}, SIG_DFL);
  if (interface && (!watched.report.error || watched.report.packets > 0)) {
    complain(fmt::format("{} captured, {} dropped by the kernel", counted(watched.report.packets, "packet"),
                         watched.dropped));
  }
  return std::move(watched.report);
}

}  // namespace rocescope::cli
