// Prints the failed connections of a capture, and exits with 1 if there is any.
#include <iostream>

#include "libdecode/report/analyze/text.h"
#include "libdecode/session/analyze.h"

int main(int argc, char** argv) {
  using rocescope::result::State;
  if (argc != 2) {
    std::cerr << "Usage: failed_qps CAPTURE\n";
    return 2;
  }
  const rocescope::result::CaptureReport capture = rocescope::session::analyze_file(argv[1], {});
  if (capture.error) {
    std::cerr << *capture.error << '\n';
    return 2;
  }
  for (const rocescope::result::ConnectionReport& connection : capture.connections) {
    if (connection.state == State::kFailed)
      std::cout << rocescope::report::connection_text(connection) << ": "
                << rocescope::report::cause_text(*connection.verdict) << '\n';
  }
  return capture.count(State::kFailed) > 0 ? 1 : 0;
}
