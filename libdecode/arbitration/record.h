#pragma once

#include <cstdint>
#include <string>
#include <vector>

// What is known of a lane, whether it is a QP or a warp.
namespace rocescope::arbitration {

inline constexpr std::uint32_t kUnknownScheduler = UINT32_MAX;

struct Record {
  std::uint32_t lane = 0;  // Index into the group's lanes, which are sorted by id.
  std::uint32_t mode = 0;  // Index into the group's modes.
  double start = 0;        // From the start of the run.
  double end = 0;
  double workload = 0;  // Of one iteration.
  double iterations = 1;
  std::uint32_t scheduler = kUnknownScheduler;

  double work() const { return workload * iterations; }
  double duration() const { return end - start; }
  bool overlaps(const Record& other) const { return start < other.end && other.start < end; }
};

// Lanes that were timed together by one clock: one record for each, sorted by lane.
using Run = std::vector<Record>;

// Runs that repeat one experiment, so that their orders can be compared.
struct Case {
  std::string name;
  std::vector<Run> runs;
};

}  // namespace rocescope::arbitration
