#include "app/gpuprobe/probes.h"

#include <algorithm>
#include <functional>
#include <ostream>

#include "app/gpuprobe/kernels.h"

namespace rocescope::gpuprobe {
namespace {

// The first launch loads code and fills caches, and its order differs from that of the later ones.
constexpr unsigned kWarmUps = 2;
constexpr unsigned kSteps = 256;
constexpr unsigned kStagger = 200;
constexpr long long kChainCycles = 1'000'000;

struct Lane {
  unsigned id;
  std::string mode;
  unsigned workload;
};

const char* name_of(Work work) {
  constexpr const char* kNames[] = {"alu", "shared", "conflict", "global", "barrier"};
  return kNames[static_cast<std::size_t>(work)];
}

}  // namespace

// Repeats the cases of one probe, and writes their records.
class Recorder {
 public:
  Recorder(const char* probe, Settings settings, std::ostream& out) : probe_(probe), settings_(settings), out_(out) {}

  unsigned warps() const { return settings_.warps; }

  void repeat(const std::string& name, const std::vector<Lane>& lanes,
              const std::function<std::vector<Timing>()>& launch) {
    for (unsigned run = 0; run < kWarmUps; ++run) launch();
    for (unsigned run = 0; run < settings_.runs; ++run) {
      const std::vector<Timing> timings = launch();
      long long zero = timings.front().start;
      for (const Timing& timing : timings) zero = std::min(zero, timing.start);
      for (std::size_t index = 0; index < lanes.size(); ++index) {
        const Timing& timing = timings[index];
        out_ << probe_ << ',' << name << ',' << run << ",b0/sm" << timing.sm << ',' << lanes[index].id << ','
             << lanes[index].mode << ',' << lanes[index].workload << ',' << timing.start - zero << ','
             << timing.end - zero << ',' << timing.iterations << '\n';
      }
    }
  }

  void block(const std::string& name, const std::function<Task(unsigned warp)>& task_of) {
    std::vector<Task> tasks;
    for (unsigned warp = 0; warp < warps(); ++warp) tasks.push_back(task_of(warp));
    repeat(name, tasks);
  }

  // What the work costs with no other warp to share the SM.
  void alone(Work work) { repeat(std::string(name_of(work)) + " alone", {{work, kSteps, 0}}); }

 private:
  void repeat(const std::string& name, const std::vector<Task>& tasks) {
    std::vector<Lane> lanes;
    lanes.reserve(tasks.size());
    for (const Task& task : tasks)
      lanes.push_back({static_cast<unsigned>(lanes.size()), name_of(task.work), task.steps});
    repeat(name, lanes, [&] { return run_warps(tasks); });
  }

  const char* probe_;
  Settings settings_;
  std::ostream& out_;
};

namespace {

// Warps that start together start in an order of the scheduler's choosing, so only a stagger tells id from age.
void staggered(Recorder& recorder, Work work, unsigned steps) {
  recorder.block("together", [&](unsigned) { return Task{work, steps, 0}; });
  recorder.block("low ids first", [&](unsigned warp) { return Task{work, steps, warp * kStagger}; });
  recorder.block("high ids first", [&](unsigned warp) {
    return Task{work, steps, (recorder.warps() - 1 - warp) * kStagger};
  });
}

// Both halves get the slow task in turn, so that its effect can be told from that of the id.
void halves(Recorder& recorder, const std::string& name, Task slow, Task other) {
  recorder.block(name + " low ids", [&](unsigned warp) { return warp < recorder.warps() / 2 ? slow : other; });
  recorder.block(name + " high ids", [&](unsigned warp) { return warp < recorder.warps() / 2 ? other : slow; });
}

void contention(Recorder& recorder, Work slow, Work other) {
  recorder.alone(slow);
  recorder.alone(other);
  halves(recorder, name_of(slow), {slow, kSteps, 0}, {other, kSteps, 0});
}

void baseline(Recorder& recorder) {
  recorder.alone(Work::kAlu);
  staggered(recorder, Work::kAlu, kSteps);
}

void mixed(Recorder& recorder) {
  recorder.alone(Work::kAlu);
  halves(recorder, "heavy", {Work::kAlu, kSteps, 0}, {Work::kAlu, kSteps / 8, 0});
}

void barrier(Recorder& recorder) { staggered(recorder, Work::kBarrier, 0); }
void banks(Recorder& recorder) { contention(recorder, Work::kBankConflict, Work::kShared); }
void loads(Recorder& recorder) { contention(recorder, Work::kGlobalLoads, Work::kAlu); }

// A lane is a branch here, and lane 0 is the one with thread 0.
void divergence(Recorder& recorder) {
  const auto split = [&](const std::string& name, std::uint32_t mask, unsigned if_steps, unsigned else_steps) {
    const unsigned else_id = mask & 1;
    recorder.repeat(name, {{1 - else_id, "if", if_steps}, {else_id, "else", else_steps}},
                    [&] { return run_branches(mask, if_steps, else_steps); });
  };
  for (const unsigned threads : {16U, 1U, 8U, 24U, 31U}) {
    const std::uint32_t mask = (1U << threads) - 1;
    split("if thread < " + std::to_string(threads), mask, kSteps, kSteps);
    split("if thread >= " + std::to_string(threads), ~mask, kSteps, kSteps);
  }
  split("heavy if", 0xFFFF, 8 * kSteps, kSteps);
  split("heavy else", 0xFFFF, kSteps, 8 * kSteps);
}

void chains(Recorder& recorder) {
  for (const bool fma : {false, true}) {
    const std::string mode = fma ? "fma" : "add";
    for (const unsigned length : {8U, 16U, 32U, 64U}) {
      recorder.repeat(mode + " x" + std::to_string(length), {{0, mode, length}},
                      [&] { return std::vector{run_chain(fma, length, kChainCycles)}; });
    }
  }
}

// Three lengths, so that the fit separates the latency from the cost of reading the clock.
void latency(Recorder& recorder) {
  const std::pair<const char*, Chase> chases[] = {
      {"register", {Memory::kRegister, 0, 0}},
      {"local", {Memory::kLocal, 0, 0}},
      {"shared stride 1", {Memory::kShared, 1, 0}},
      {"shared stride 32", {Memory::kShared, 32, 0}},
      {"shared broadcast", {Memory::kShared, 0, 0}},
      {"constant", {Memory::kConstant, 0, 0}},
      {"global 16 KiB", {Memory::kGlobal, 0, 16 << 10}},
      {"global 4 MiB", {Memory::kGlobal, 0, 4 << 20}},
      {"global 512 MiB", {Memory::kGlobal, 0, 512 << 20}},
  };
  for (const auto& chase : chases) {
    for (const unsigned accesses : {256U, 1024U, 4096U}) {
      recorder.repeat(chase.first + (" x" + std::to_string(accesses)), {{0, chase.first, accesses}},
                      [&] { return std::vector{run_chase(chase.second, accesses)}; });
    }
  }
}

}  // namespace

const std::vector<Probe>& all_probes() {
  static const std::vector<Probe> probes{
      {"baseline", "the same ALU work on every warp", baseline},
      {"mixed", "do light warps overtake heavy ones?", mixed},
      {"barrier", "who resumes first after a barrier?", barrier},
      {"banks", "shared-memory bank conflicts on half of the warps", banks},
      {"loads", "dependent global loads on half of the warps", loads},
      {"divergence", "which branch runs first?", divergence},
      {"chains", "the cost of dependent ADD and FMA chains", chains},
      {"latency", "register, local, shared, constant and global memory", latency},
  };
  return probes;
}

void write_trace(const std::string& device, const std::vector<const Probe*>& probes, Settings settings,
                 std::ostream& out) {
  out << "# schema: 1\n# device: " << device << "\n# unit: cycles\n"
      << "probe,case,run,group,id,mode,workload,start,end,iterations\n";
  for (const Probe* probe : probes) {
    Recorder recorder(probe->name, settings, out);
    probe->run(recorder);
  }
}

}  // namespace rocescope::gpuprobe
