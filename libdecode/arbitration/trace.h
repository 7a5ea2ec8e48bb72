#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "libdecode/arbitration/record.h"
#include "libdecode/capture/byte_source.h"

// Traces: lanes' records as CSV, such as gpuprobe writes.
namespace rocescope::arbitration {

// The message is "line N: cause".
class BadTrace : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// It lacks a trace's header.
class NotATrace : public BadTrace {
 public:
  using BadTrace::BadTrace;
};

inline constexpr std::size_t kMostTraceRecords = 1 << 20;

struct Trace {
  // One row.
  struct Entry {
    std::uint64_t id = 0;
    std::uint32_t mode = 0;
    long double start = 0;  // Nanoseconds since 1970 do not fit a double.
    long double end = 0;
    double workload = 0;
    double iterations = 0;
    std::size_t line = 0;
    std::uint32_t scheduler = kUnknownScheduler;
  };
  struct Experiment {
    std::string name;
    std::vector<std::vector<Entry>> runs;  // Each sorted by id.
  };
  struct Probe {
    std::string name;
    std::vector<std::string> modes;
    std::vector<std::string> schedulers;
    std::vector<Experiment> cases;
  };

  std::string device;
  std::string unit = "ticks";
  std::vector<Probe> probes;  // All in order of appearance.
  std::vector<std::string> warnings;
};

// Throws BadTrace, or capture::ReadError.
Trace read_trace(capture::ByteSource& bytes);

}  // namespace rocescope::arbitration
