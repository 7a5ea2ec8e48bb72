#pragma once

#include "libdecode/simulate/scenario.h"

namespace rocescope::simulate {

// Gives the same numbers on every platform, which the standard distributions do not.
class Random {
 public:
  explicit Random(std::uint64_t seed) : seed_(seed) {}

  std::uint64_t next() { return mix(mix(++count_, seed_), seed_); }
  std::uint64_t below(std::uint64_t bound) { return next() % bound; }
  bool chance(double probability) { return static_cast<double>(next() >> 11) * 0x1p-53 < probability; }

 private:
  std::uint64_t seed_;
  std::uint64_t count_ = 0;
};

// Decides which packets a scenario's faults hit, and corrupts them.
class FaultInjector {
 public:
  struct Effect {
    bool drop = false;
    Picoseconds delay = 0;
    std::optional<Picoseconds> copy_after;
  };

  FaultInjector(const std::vector<Fault>& faults, std::uint64_t seed)
      : faults_(faults), matched_(faults.size()), hits_(faults.size()), random_(seed) {}

  Effect apply(Fault::Place place, std::size_t sender, Picoseconds now, nic::Packet& packet);
  const std::vector<std::uint64_t>& hits() const { return hits_; }

 private:
  const std::vector<Fault>& faults_;
  std::vector<std::uint64_t> matched_;
  std::vector<std::uint64_t> hits_;
  Random random_;
};

}  // namespace rocescope::simulate
