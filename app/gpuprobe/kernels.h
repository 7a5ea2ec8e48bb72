#pragma once

#include <cstdint>
#include <string>
#include <vector>

// All that touches CUDA. Each function makes one launch, and throws std::runtime_error if CUDA fails.
namespace rocescope::gpuprobe {

inline constexpr unsigned kWarpSize = 32;
inline constexpr unsigned kMostWarps = 32;

// What one lane read from its SM's clock.
struct Timing {
  long long start;
  long long end;
  unsigned sm;
  unsigned iterations;
};

enum class Work : std::uint8_t { kAlu, kShared, kBankConflict, kGlobalLoads, kBarrier };

struct Task {
  Work work;
  unsigned steps;
  unsigned delay;  // Cycles by which the warp starts late.
};

enum class Memory : std::uint8_t { kRegister, kLocal, kShared, kConstant, kGlobal };

struct Chase {
  Memory memory;
  unsigned stride;     // Of shared memory: words between neighbouring threads.
  unsigned footprint;  // Of global memory: bytes, a power of two.
};

// Chooses the GPU, and describes it.
std::string open_device(int index);

// One block with a warp for each task.
std::vector<Timing> run_warps(const std::vector<Task>& tasks);
// One warp, whose threads in `mask` take the `if`. Returns that branch, then the `else`.
std::vector<Timing> run_branches(std::uint32_t mask, unsigned if_steps, unsigned else_steps);
// One warp repeats a chain of 8, 16, 32 or 64 dependent instructions until the cycles are spent.
Timing run_chain(bool fma, unsigned length, long long cycles);
// One warp makes dependent accesses: a multiple of 16.
Timing run_chase(Chase chase, unsigned accesses);

}  // namespace rocescope::gpuprobe
