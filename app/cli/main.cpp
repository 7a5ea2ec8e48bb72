#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <iostream>
#include <vector>

#include "app/cli/command.h"
#include "app/cli/terminal.h"

namespace rocescope::cli {
namespace {

struct Command {
  std::string_view name;
  std::string_view purpose;
  ExitStatus (*run)(Arguments);
};

constexpr std::array kCommands{
    Command{"analyze", "say which connections failed, why, and what to do", run_analyze},
    Command{"timeline", "list one connection's packets and what each meant", run_timeline},
    Command{"explain", "look up a status, opcode, syndrome, scenario or QP transition", run_explain},
    Command{"extract", "copy one connection or finding into a small capture", run_extract},
    Command{"merge", "make one report of several JSON reports or shards", run_merge},
    Command{"check", "find where a device left the protocol", run_check},
    Command{"simulate", "run a scenario on a software RDMA NIC, and write its captures", run_simulate},
    Command{"pipeline", "say whether a receive pipeline keeps up with the line", run_pipeline},
    Command{"arbitration", "say which scheduling policy explains the order of QPs or GPU warps", run_arbitration},
};

void print_help(std::ostream& out) {
  out << "rocescope finds the root cause of RDMA failures in packet captures.\n\nUsage: rocescope COMMAND "
         "[ARGUMENTS]\n\n";
  for (const Command& command : kCommands) out << fmt::format("  {:<12} {}\n", command.name, command.purpose);
  out << "\nStart with:  rocescope analyze FILE_OR_FOLDER\nDetails:     rocescope COMMAND --help\n";
}

ExitStatus dispatch(std::vector<std::string> arguments) {
  if (arguments.empty()) {
    print_help(std::cerr);
    return kTrouble;
  }
  if (arguments.size() == 2 && arguments[0] == "help") arguments = {arguments[1], "--help"};
  const std::string& name = arguments.front();
  if (name == "--help" || name == "-h" || name == "help") {
    print_help(std::cout);
    return kDone;
  }
  if (name == "--version") {
    std::cout << "rocescope " ROCESCOPE_VERSION "\n";
    return kDone;
  }
  const auto* command = std::ranges::find(kCommands, name, &Command::name);
  if (command == kCommands.end())
    throw std::runtime_error(fmt::format("there is no command '{}'; see rocescope --help", name));
  try {
    return command->run(Arguments(arguments).subspan(1));
  } catch (const UsageError& error) {
    throw std::runtime_error(fmt::format("{}; see rocescope {} --help", error.what(), name));
  }
}

}  // namespace
}  // namespace rocescope::cli

int main(int argc, char** argv) {
  namespace cli = rocescope::cli;
  // A closed pipe or a limit on file sizes is a failed write, which the exit status reports.
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
  std::ios::sync_with_stdio(false);
  try {
    const cli::ExitStatus status = cli::dispatch({argv + 1, argv + argc});
    cli::flush_standard_output();
    return status;
  } catch (const cli::ClosedPipe&) {
    return cli::kTrouble;
  } catch (const std::bad_alloc&) {
    cli::complain("out of memory");
    return cli::kTrouble;
  } catch (const std::exception& error) {
    cli::complain(error.what());
    return cli::kTrouble;
  }
}
