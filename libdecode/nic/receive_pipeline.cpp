#include "libdecode/nic/receive_pipeline.h"

#include <algorithm>
#include <cmath>

namespace rocescope::nic {

ReceivePipeline::ReceivePipeline(const PipelineSettings& settings)
    : interval_(std::max<Picoseconds>(1, std::llround(settings.initiation_interval * 1e12 / settings.clock))),
      buffer_(settings.buffer) {}

ReceivePipeline::Sample& ReceivePipeline::sample_at(Picoseconds now) {
  std::vector<Sample>& samples = statistics_.samples;
  const auto index = [&] { return static_cast<std::size_t>((now - statistics_.first_arrival) / statistics_.period); };
  for (; index() >= kMostSamples; statistics_.period *= 2) {
    samples.resize(kMostSamples);
    for (std::size_t at = 0; at < kMostSamples / 2; ++at) {
      samples[at] = {std::max(samples[2 * at].backlog, samples[2 * at + 1].backlog),
                     samples[2 * at].dropped + samples[2 * at + 1].dropped};
    }
    samples.resize(kMostSamples / 2);
  }
  samples.resize(index() + 1);
  return samples.back();
}

std::optional<Picoseconds> ReceivePipeline::admit(Picoseconds now) {
  if (statistics_.arrived++ == 0) statistics_.first_arrival = now;
  now = statistics_.last_arrival = std::max(now, statistics_.last_arrival);
  Sample& sample = sample_at(now);
  const Picoseconds start = std::max(now, free_at_);
  const Picoseconds waiting = (start - now + interval_ - 1) / interval_;  // With this packet.
  sample.backlog = std::max(sample.backlog, static_cast<std::uint32_t>(std::min<Picoseconds>(waiting, buffer_)));
  statistics_.highest_backlog = std::max(statistics_.highest_backlog, sample.backlog);
  if (waiting > buffer_) {
    ++sample.dropped;
    if (statistics_.dropped++ == 0) {
      statistics_.first_overflow = now;
      statistics_.first_overflow_packet = statistics_.arrived;
    }
    return std::nullopt;
  }
  free_at_ = start + interval_;
  return start;
}

}  // namespace rocescope::nic
