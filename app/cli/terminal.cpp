#include "app/cli/terminal.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <iostream>
#include <system_error>

#include "libdecode/base/text.h"

namespace rocescope::cli {
namespace {

constexpr std::size_t kWidestText = 120;
constexpr std::chrono::milliseconds kFirstDraw{300};
constexpr std::chrono::milliseconds kRedraw{100};

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets the environment.
  return value != nullptr ? value : "";
}

bool is_terminal(int descriptor) { return isatty(descriptor) == 1 && environment("TERM") != "dumb"; }

}  // namespace

report::TextStyle standard_output_style() {
  report::TextStyle style;
  if (!is_terminal(STDOUT_FILENO)) return style;
  style.colour = environment("NO_COLOR").empty();
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
    style.width = std::min<std::size_t>(size.ws_col, kWidestText);
  return style;
}

void complain(std::string_view message) { std::cerr << "rocescope: " + printable(message) + "\n"; }

void flush_standard_output() {
  if (std::cout.flush()) return;
  if (errno == EPIPE) throw ClosedPipe();
  throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
}

ProgressBar::ProgressBar()
    : enabled_(is_terminal(STDERR_FILENO)), next_draw_(std::chrono::steady_clock::now() + kFirstDraw) {}

ProgressBar::~ProgressBar() {
  if (drawn_) std::cerr << "\r\x1b[K";
}

void ProgressBar::show(double share) {
  if (!enabled_ || share <= 0 || std::chrono::steady_clock::now() < next_draw_) return;
  constexpr int kCells = 30;
  next_draw_ = std::chrono::steady_clock::now() + kRedraw;
  drawn_ = true;
  std::cerr << fmt::format("\r[{:<{}}] {:3.0f}%",
                           std::string(static_cast<std::size_t>(std::min(share, 1.0) * kCells), '#'), kCells,
                           share * 100);
}

}  // namespace rocescope::cli
