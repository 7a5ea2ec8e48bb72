// Runs two commands in alternating slices of time, so that both meet the same load on a shared machine. Prints for each
// its elapsed seconds, processor seconds and peak KB. A command must be one process, so end a wrapper with `exec`.
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <iostream>

namespace {

using Clock = std::chrono::steady_clock;
constexpr int kSliceMilliseconds = 40;

class Runner {
 public:
  explicit Runner(const char* command) : command_(command), process_(fork()) {
    if (process_ < 0) throw std::runtime_error("cannot start a process");
    if (process_ == 0) {
      dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
      kill(getpid(), SIGSTOP);
      execlp("bash", "bash", "-c", command, nullptr);
      _exit(127);
    }
    waitpid(process_, &status_, WUNTRACED);
    end_.fd = static_cast<int>(syscall(SYS_pidfd_open, process_, 0));
  }

  bool has_ended() const { return !WIFSTOPPED(status_); }

  void take_turn() {
    if (has_ended()) return;
    const Clock::time_point start = Clock::now();
    kill(process_, SIGCONT);
    poll(&end_, 1, kSliceMilliseconds);
    kill(process_, SIGSTOP);
    wait4(process_, &status_, WUNTRACED, &usage_);
    elapsed_ += Clock::now() - start;
  }

  std::string figures() const {
    if (status_ != 0) throw std::runtime_error(fmt::format("wait status {:#x} from: {}", status_, command_));
    const auto seconds = [](timeval time) { return static_cast<double>(time.tv_sec * 1'000'000 + time.tv_usec) / 1e6; };
    return fmt::format("{:.3f} {:.3f} {}", elapsed_.count(), seconds(usage_.ru_utime) + seconds(usage_.ru_stime),
                       usage_.ru_maxrss);
  }

 private:
  const char* command_;
  pid_t process_;
  pollfd end_{.events = POLLIN};
  int status_ = 0;
  rusage usage_{};
  std::chrono::duration<double> elapsed_{};
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("Usage: take_turns COMMAND COMMAND");
  std::array runners{Runner(argv[1]), Runner(argv[2])};
  while (!runners[0].has_ended() || !runners[1].has_ended()) {
    for (Runner& runner : runners) runner.take_turn();
  }
  fmt::print("{} {}\n", runners[0].figures(), runners[1].figures());
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
