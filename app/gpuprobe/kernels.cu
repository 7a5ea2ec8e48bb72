#include <algorithm>
#include <map>
#include <stdexcept>

#include "app/gpuprobe/kernels.h"

namespace rocescope::gpuprobe {
namespace {

constexpr unsigned kSharedWords = kWarpSize * kWarpSize;
constexpr unsigned kSmallWords = 64;  // Of the local and the constant array.
constexpr unsigned kLineWords = 32;
constexpr unsigned kUnroll = 16;
constexpr unsigned kStallFootprint = 4 << 20;
// A larger ring fits no cache, so walking it first would gain nothing.
constexpr unsigned kLargestWarmed = 16 << 20;
// Lets every warp read the common time before the first one starts.
constexpr long long kLeadCycles = 2000;

struct Tasks {
  Task of_warp[kMostWarps];
  unsigned first_line[kMostWarps];
};

__device__ Timing timings[kMostWarps];
__device__ unsigned sink;           // Takes results, so that no work is optimised away.
__device__ unsigned ring_position;  // Each walk goes on where the last one ended, to meet lines that are not cached.
__constant__ unsigned constants[kSmallWords];

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(std::string("CUDA failed: ") + cudaGetErrorString(status));
}

std::vector<Timing> collect(std::size_t lanes) {
  check(cudaGetLastError());
  std::vector<Timing> result(lanes);
  check(cudaMemcpyFromSymbol(result.data(), timings, lanes * sizeof(Timing)));
  return result;
}

__device__ void record(unsigned lane, long long start, long long end, unsigned result, unsigned iterations = 1) {
  unsigned sm = 0;
  asm("mov.u32 %0, %%smid;" : "=r"(sm));
  if (threadIdx.x % kWarpSize == __ffs(__activemask()) - 1) timings[lane] = {start, end, sm, iterations};
  if (end < start) sink = result;
}

// A full-period generator: one cycle through all cache lines, in an order that no prefetcher follows.
__host__ __device__ unsigned next_line(unsigned line, unsigned lines) {
  return (line * 1664525U + 1013904223U) % lines;
}

__global__ void link_ring(unsigned* ring, unsigned lines) {
  const unsigned line = blockIdx.x * blockDim.x + threadIdx.x;
  if (line < lines) ring[line * kLineWords] = next_line(line, lines) * kLineWords;
}

const unsigned* ring_of(unsigned bytes) {
  static std::map<unsigned, unsigned*> rings;  // Freed with the process.
  unsigned*& ring = rings[bytes];
  if (ring != nullptr) return ring;
  check(cudaMalloc(&ring, bytes));
  const unsigned lines = bytes / sizeof(unsigned) / kLineWords;
  link_ring<<<(lines + 255) / 256, 256>>>(ring, lines);
  return ring;
}

// Each word holds its own index, which the compiler cannot know.
__device__ void fill_shared(volatile unsigned* words) {
  for (unsigned word = threadIdx.x; word < kSharedWords; word += blockDim.x) words[word] = word;
  __syncthreads();
}

// Eight independent chains: one warp can keep its multiplier busy, so warps that share one have to compete.
__device__ unsigned multiply(unsigned steps, unsigned seed) {
  unsigned values[8];
  for (unsigned chain = 0; chain < 8; ++chain) values[chain] = seed + chain;
#pragma unroll 1
  for (unsigned step = 0; step < steps; ++step) {
#pragma unroll
    for (unsigned each = 0; each < 64; ++each) asm volatile("mad.lo.u32 %0, %0, %0, %0;" : "+r"(values[each % 8]));
  }
  unsigned sum = 0;
  for (const unsigned value : values) sum += value;
  return sum;
}

template <typename Words>
__device__ unsigned follow(Words words, unsigned index, unsigned accesses) {
#pragma unroll 1
  for (unsigned done = 0; done < accesses; done += kUnroll) {
#pragma unroll
    for (unsigned each = 0; each < kUnroll; ++each) index = words[index];
  }
  return index;
}

__global__ void __launch_bounds__(kMostWarps* kWarpSize) warps(const Tasks tasks, const unsigned* ring) {
  __shared__ volatile unsigned words[kSharedWords];
  __shared__ long long common_start;
  const unsigned warp = threadIdx.x / kWarpSize;
  const unsigned thread = threadIdx.x % kWarpSize;
  const Task task = tasks.of_warp[warp];
  if (threadIdx.x == 0) common_start = clock64() + kLeadCycles;
  fill_shared(words);
  const long long due = common_start + task.delay;
  long long start = clock64();
  while (start < due) start = clock64();

  unsigned result = 0;
  switch (task.work) {
    case Work::kAlu: result = multiply(task.steps, thread); break;
    case Work::kShared: result = follow(words, thread, task.steps); break;
    case Work::kBankConflict: result = follow(words, thread * kWarpSize, task.steps); break;
    case Work::kGlobalLoads: result = follow(ring, tasks.first_line[warp] * kLineWords, task.steps); break;
    case Work::kBarrier: __syncthreads(); break;
  }
  record(warp, start, clock64(), result);
}

// The branches hold different instructions, or the compiler would merge them.
__global__ void branches(unsigned mask, unsigned if_steps, unsigned else_steps, float value) {
  if ((mask >> threadIdx.x & 1) != 0) {
    const long long start = clock64();
#pragma unroll 1
    for (unsigned step = 0; step < if_steps; ++step) asm volatile("add.f32 %0, %0, %0;" : "+f"(value));
    record(0, start, clock64(), __float_as_uint(value));
  } else {
    const long long start = clock64();
#pragma unroll 1
    for (unsigned step = 0; step < else_steps; ++step) asm volatile("mul.f32 %0, %0, %0;" : "+f"(value));
    record(1, start, clock64(), __float_as_uint(value));
  }
}

// check-sass.sh finds these by name.
template <bool kFma, unsigned kLength>
__global__ void chain(long long cycles, float value, float operand) {
  unsigned iterations = 0;
  const long long start = clock64();
  long long now = start;
#pragma unroll 1
  do {
#pragma unroll
    for (unsigned step = 0; step < kLength; ++step) {
      if constexpr (kFma) {
        asm volatile("fma.rn.f32 %0, %0, %1, %1;" : "+f"(value) : "f"(operand));
      } else {
        asm volatile("add.rn.f32 %0, %0, %1;" : "+f"(value) : "f"(operand));
      }
    }
    ++iterations;
    now = clock64();
  } while (now - start < cycles);
  record(0, start, now, __float_as_uint(value), iterations);
}

template <unsigned kLength>
void launch_chain(bool fma, long long cycles) {
  (fma ? chain<true, kLength> : chain<false, kLength>)<<<1, kWarpSize>>>(cycles, 1.0F, 0.5F);
}

// Stands for memory in follow(): the next index is one dependent instruction away.
struct Register {
  __device__ unsigned operator[](unsigned index) const {
    asm volatile("mad.lo.u32 %0, %0, %0, %0;" : "+r"(index));
    return index;
  }
};

// The first pass fills the caches, that of instructions too.
template <typename Words>
__device__ unsigned time_chase(Words words, unsigned index, unsigned warming, unsigned accesses) {
  long long start = 0;
#pragma unroll 1
  for (unsigned pass = 0; pass < 2; ++pass) {
    start = clock64();
    index = follow(words, index, pass == 0 ? warming : accesses);
  }
  record(0, start, clock64(), index);
  return index;
}

// `zero` hides from the compiler that all threads agree, which would move the work to the uniform datapath.
__global__ void chase_memory(Chase chase, unsigned accesses, const unsigned* ring, unsigned zero) {
  __shared__ volatile unsigned words[kSharedWords];
  fill_shared(words);
  const unsigned first = threadIdx.x * zero;
  if (chase.memory == Memory::kRegister) {
    time_chase(Register(), threadIdx.x, kUnroll, accesses);
  } else if (chase.memory == Memory::kLocal) {
    // An index that is known only at run time keeps the array out of the registers, as a spill does.
    unsigned local[kSmallWords];
    for (unsigned word = 0; word < kSmallWords; ++word) local[word] = (word + 1 + first) % kSmallWords;
    time_chase(local, first, kSmallWords, accesses);
  } else if (chase.memory == Memory::kShared) {
    time_chase(words, threadIdx.x * chase.stride, kUnroll, accesses);
  } else if (chase.memory == Memory::kConstant) {
    time_chase(constants, first, kSmallWords, accesses);
  } else {
    const unsigned ring_words = chase.footprint / sizeof(unsigned);
    const unsigned warming = chase.footprint <= kLargestWarmed ? ring_words / kLineWords : kUnroll;
    ring_position = time_chase(ring, ring_position % ring_words + first, warming, accesses);
  }
}

}  // namespace

std::string open_device(int index) {
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    throw std::runtime_error(std::string("there is no usable NVIDIA GPU here, so nothing was measured (CUDA says: ") +
                             cudaGetErrorString(status) + ")");
  }
  if (index >= count)
    throw std::runtime_error("there is no GPU " + std::to_string(index) + ": CUDA finds " + std::to_string(count));
  check(cudaSetDevice(index));
  unsigned links[kSmallWords];
  for (unsigned word = 0; word < kSmallWords; ++word) links[word] = (word + 1) % kSmallWords;
  check(cudaMemcpyToSymbol(constants, links, sizeof links));
  cudaDeviceProp device{};
  check(cudaGetDeviceProperties(&device, index));
  return std::string(device.name) + ", sm_" + std::to_string(device.major * 10 + device.minor) + ", CUDA " +
         std::to_string(CUDART_VERSION / 1000) + "." + std::to_string(CUDART_VERSION % 1000 / 10);
}

std::vector<Timing> run_warps(const std::vector<Task>& tasks) {
  Tasks all{};
  std::copy(tasks.begin(), tasks.end(), all.of_warp);
  // Evenly spaced around the ring, so that no warp finds lines that another has just fetched.
  constexpr unsigned kLines = kStallFootprint / sizeof(unsigned) / kLineWords;
  for (unsigned step = 0, line = 0; step < kLines; ++step, line = next_line(line, kLines)) {
    if (step % (kLines / kMostWarps) == 0) all.first_line[step / (kLines / kMostWarps)] = line;
  }
  warps<<<1, tasks.size() * kWarpSize>>>(all, ring_of(kStallFootprint));
  return collect(tasks.size());
}

std::vector<Timing> run_branches(std::uint32_t mask, unsigned if_steps, unsigned else_steps) {
  branches<<<1, kWarpSize>>>(mask, if_steps, else_steps, 1.0F);
  return collect(2);
}

Timing run_chain(bool fma, unsigned length, long long cycles) {
  switch (length) {
    case 8: launch_chain<8>(fma, cycles); break;
    case 16: launch_chain<16>(fma, cycles); break;
    case 32: launch_chain<32>(fma, cycles); break;
    case 64: launch_chain<64>(fma, cycles); break;
    default: throw std::logic_error("there is no chain of that length");
  }
  return collect(1).front();
}

Timing run_chase(Chase chase, unsigned accesses) {
  const unsigned* ring = chase.memory == Memory::kGlobal ? ring_of(chase.footprint) : nullptr;
  chase_memory<<<1, kWarpSize>>>(chase, accesses, ring, 0);
  return collect(1).front();
}

}  // namespace rocescope::gpuprobe
