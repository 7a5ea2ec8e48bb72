#pragma once

#include <chrono>
#include <exception>
#include <string_view>

#include "libdecode/report/page.h"

namespace rocescope::cli {

// Colour and the terminal's width if standard output is one, and NO_COLOR is not set.
report::TextStyle standard_output_style();

// One line on standard error, with control characters made visible.
void complain(std::string_view message);

// The reader went away, as `head` does. That deserves an exit status and no message.
class ClosedPipe : public std::exception {};
// Throws if anything written to standard output was lost.
void flush_standard_output();

// Drawn on standard error, only if that is a terminal and the work takes a while.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void show(double share);

 private:
  bool enabled_;
  bool drawn_ = false;
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace rocescope::cli
