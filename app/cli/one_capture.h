#pragma once

#include "app/cli/analysis_options.h"
#include "libdecode/session/selection.h"

// For the commands that look into one capture.
namespace rocescope::cli {

inline constexpr Option kJoinOption{"join", "", "read files that tcpdump or dumpcap rotated as one capture"};

// Throws UsageError unless the operands are one file or, with --join, files and folders.
void check_one_capture(const Options& options);

struct OneCapture {
  result::CaptureReport report;
  ExitStatus status = kDone;
};

// Analyses the operand, and prints its problems. Where --join gives several captures, it takes the worst that has what
// is wished for.
OneCapture analyze_one_capture(const Options& options, const session::Settings& analysis, const session::Wish& wish,
                               const session::Subscription& subscription);

// Throws UsageError if --join is given a pipe.
void refuse_joined_pipes(const Options& options);

}  // namespace rocescope::cli
