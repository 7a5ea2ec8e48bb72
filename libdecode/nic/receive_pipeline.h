#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "libdecode/nic/types.h"

namespace rocescope::nic {

struct PipelineSettings {
  double clock = 250e6;                    // Hz.
  std::uint32_t initiation_interval = 11;  // Cycles from one packet's start to the next's.
  std::uint32_t buffer = 64;               // Packets that can wait.

  double cycles(Picoseconds time) const { return static_cast<double>(time) * clock / 1e12; }
};

// The input buffer of a NIC that starts one packet every II cycles.
class ReceivePipeline {
 public:
  static constexpr std::size_t kMostSamples = 64;

  struct Sample {
    std::uint32_t backlog = 0;  // The highest in its period.
    std::uint64_t dropped = 0;
  };
  struct Statistics {
    std::uint64_t arrived = 0;
    std::uint64_t dropped = 0;
    std::uint32_t highest_backlog = 0;
    Picoseconds first_arrival = 0;
    Picoseconds last_arrival = 0;
    std::optional<Picoseconds> first_overflow;
    std::uint64_t first_overflow_packet = 0;  // Counted from 1.
    Picoseconds period = 64 * kNanosecond;    // Doubles as the run grows.
    std::vector<Sample> samples;              // From the first arrival.
  };

  explicit ReceivePipeline(const PipelineSettings& settings);

  // When the packet enters the pipeline; empty if the buffer is full.
  std::optional<Picoseconds> admit(Picoseconds now);
  const Statistics& statistics() const { return statistics_; }

 private:
  Sample& sample_at(Picoseconds now);

  Picoseconds interval_;
  std::uint32_t buffer_;
  Picoseconds free_at_ = 0;
  Statistics statistics_;
};

}  // namespace rocescope::nic
