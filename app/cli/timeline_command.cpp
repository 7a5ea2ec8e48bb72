#include <fmt/core.h>

#include <algorithm>

#include "app/cli/analysis_options.h"
#include "app/cli/output.h"
#include "app/cli/terminal.h"
#include "libdecode/report/text.h"
#include "libdecode/report/timeline_text.h"
#include "libdecode/wire/text.h"

namespace rocescope::cli {
namespace {

Syntax syntax() {
  return {
      "Usage: rocescope timeline [OPTIONS] FILE\n\n"
      "Lists one connection's packets and what each meant. Without --qp, it takes the worst connection.",
      {{"qp", "QPN", "the connections that have this QP number at either end (decimal, or 0x...)"},
       {"host", "ADDRESS", "only connections that have this host at that end"},
       kOutputOption,
       kContextOption,
       kUdpPortOption},
      "Example:\n  rocescope timeline job.pcap --qp 0x1a3"};
}

std::vector<std::size_t> select(const diagnose::CaptureReport& capture, std::optional<std::uint64_t> qpn,
                                std::optional<wire::Address> host) {
  std::vector<std::size_t> chosen = capture.worst_first();
  std::erase_if(chosen, [&](std::size_t index) {
    return std::ranges::none_of(capture.connections[index].ends, [&](const wire::Endpoint& end) {
      return (!qpn || end.qpn == qpn) && (!host || end.host == host);
    });
  });
  if (!qpn && chosen.size() > 1) {
    complain(fmt::format("showing the worst of {} connections; choose another with --qp", chosen.size()));
    chosen.resize(1);
  }
  return chosen;
}

}  // namespace

ExitStatus run_timeline(Arguments arguments) {
  const auto options = Options::parse(syntax(), arguments);
  if (!options) return kDone;
  if (options->operands().size() != 1) throw UsageError("name one capture file");
  const auto qpn = options->number("qp", 0, wire::Psn::kRing - 1);
  const auto host = wire::Address::parse(options->text("host").value_or(""));
  if (options->has("host") && !host) throw UsageError("--host takes an IP address, a GID or lid:N");
  const AnalysisSettings settings(*options);
  const Output output(*options);

  flow::Timeline timeline(flow::Timeline::Keep::kSegments);
  const diagnose::CaptureReport capture =
      diagnose::analyze_file(options->operands().front(), settings.get(), {.observer = &timeline});
  const ExitStatus status = report_problems(capture);
  const std::vector<std::size_t> chosen = select(capture, qpn, host);
  if (chosen.empty() && status == kDone) {
    throw std::runtime_error(capture.connections.empty()
                                 ? "the capture holds no RDMA connection"
                                 : "no connection has that end; rocescope analyze --all lists them");
  }
  output.write([&](std::ostream& out) {
    report::Page page(out, output.style());
    for (const std::size_t index : chosen) {
      if (index != chosen.front()) page.line();
      report::write_timeline(capture, capture.connections[index], timeline, page);
    }
  });
  return status;
}

}  // namespace rocescope::cli
