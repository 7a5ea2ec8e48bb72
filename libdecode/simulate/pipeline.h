#pragma once

#include <optional>
#include <string>

#include "libdecode/simulate/simulation.h"
#include "libdecode/wire/decode.h"

// Whether a receive pipeline keeps up with the line.
namespace rocescope::simulate {

struct PipelineReport {
  std::string host;
  nic::PipelineSettings settings;
  double rate = 0;
  std::uint32_t mtu = 0;
  Picoseconds arrival_time = 0;  // T_arrival: from one full packet to the next, at line rate.
  double line_goodput = 0;       // Payload bits a second that the line can carry.
  double goodput = 0;
  nic::ReceivePipeline::Statistics statistics;
  wire::FrameNumber first_overflow_frame = 0;  // Only for a capture.
  bool from_capture = false;      // Then nothing is resent after an overflow, and the goodput is an upper bound.
  bool times_are_coarse = false;  // Packets arrived faster than the line allows, and were spaced out.
  std::optional<wire::WcStatus> failure;

  bool keeps_up() const { return settings.initiation_interval <= settings.cycles(arrival_time) + 1e-9; }
};

// Of a host that has a pipeline.
PipelineReport pipeline_of(const Scenario& scenario, const Outcome& outcome, std::size_t host);

struct PipelineQuestion {
  nic::PipelineSettings settings;
  double rate = 200e9;
  std::optional<std::uint32_t> mtu;  // 1024 for READs; for a capture, what it shows.
};

// Simulates READs of one size, 16 at a time, over a short cable.
PipelineReport pipeline_for_reads(const PipelineQuestion& question, std::uint32_t read_size);
// Feeds a capture's arrival times to the pipeline of `host`, or else of the host that receives the most payload.
// Throws capture::ReadError.
PipelineReport pipeline_for_capture(const PipelineQuestion& question, const std::string& path,
                                    const std::optional<wire::Address>& host, const wire::DecodeOptions& decode = {});

}  // namespace rocescope::simulate
