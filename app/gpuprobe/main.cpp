#include <algorithm>
#include <charconv>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <stdexcept>

#include "app/gpuprobe/kernels.h"
#include "app/gpuprobe/probes.h"

namespace rocescope::gpuprobe {
namespace {

void print_help() {
  std::cout << "Usage: gpuprobe [OPTIONS] [PROBE...] > trace.csv\n\n"
               "Records when a GPU's warps start and end, for `rocescope arbitration trace.csv`.\n"
               "It runs all probes unless some are named.\n\n";
  for (const Probe& probe : all_probes())
    std::cout << "  " << std::left << std::setw(12) << probe.name << probe.question << '\n';
  std::cout << "\n  --runs N    launches of each case, after warming up (10)\n"
               "  --warps N   warps in the block, 2 to 32 (16)\n"
               "  --device N  which GPU (0)\n\n"
               "Exit status: 0 done; 2 bad usage, no GPU, a CUDA error or a failed write.\n";
}

unsigned number(const std::string& option, const std::string& text, unsigned least, unsigned most) {
  unsigned value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || value < least || value > most)
    throw std::runtime_error(option + " takes a number from " + std::to_string(least) + " to " + std::to_string(most));
  return value;
}

const Probe& probe_named(const std::string& name) {
  for (const Probe& probe : all_probes()) {
    if (name == probe.name) return probe;
  }
  throw std::runtime_error("there is no probe or option '" + name + "'; see gpuprobe --help");
}

void run(const std::vector<std::string>& arguments) {
  Settings settings;
  unsigned device = 0;
  std::vector<const Probe*> probes;
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    const std::string& argument = arguments[at];
    const auto value = [&](unsigned least, unsigned most) {
      return number(argument, ++at < arguments.size() ? arguments[at] : "", least, most);
    };
    if (argument == "--help" || argument == "-h") return print_help();
    if (argument == "--runs") {
      settings.runs = value(1, 1000);
    } else if (argument == "--warps") {
      settings.warps = value(2, kMostWarps);
    } else if (argument == "--device") {
      device = value(0, 1023);
    } else if (const Probe* probe = &probe_named(argument); std::count(probes.begin(), probes.end(), probe) == 0) {
      probes.push_back(probe);
    }
  }
  if (probes.empty()) {
    for (const Probe& probe : all_probes()) probes.push_back(&probe);
  }
  // Held back, so that a failure leaves no partial trace.
  std::ostringstream trace;
  write_trace(open_device(static_cast<int>(device)), probes, settings, trace);
  if (!(std::cout << trace.str() << std::flush)) throw std::runtime_error("cannot write the trace");
}

}  // namespace
}  // namespace rocescope::gpuprobe

int main(int argc, char** argv) {
  try {
    rocescope::gpuprobe::run({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "gpuprobe: " << error.what() << '\n';
    return 2;
  }
}
