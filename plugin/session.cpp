// SPDX-License-Identifier: GPL-2.0-or-later
#include "plugin/session.h"

#include "plugin/wireshark.h"
// After wireshark.h.
#include <wsutil/report_message.h>

namespace rocescope::plugin {
namespace {

std::unique_ptr<Analysis> analysis;

std::string text_of(const char* preference) { return preference != nullptr ? preference : ""; }

}  // namespace

void open_session(const char* context_file, const char* log_file, const char* profile, unsigned udp_port) noexcept {
  try {
    if (udp_port == 0 || udp_port > UINT16_MAX) throw std::runtime_error("the UDP port must be from 1 to 65535");
    analysis = std::make_unique<Analysis>(
        Settings{text_of(context_file), text_of(log_file), text_of(profile), static_cast<std::uint16_t>(udp_port)});
    // A copy, since a message box lets the user close the capture.
    for (const std::string& complaint : std::vector(analysis->complaints()))
      report_failure("rocescope goes on without a file from its preferences: %s", complaint.c_str());
  } catch (const std::exception& error) {
    fail_session(error.what());
  }
}

void close_session() noexcept { analysis.reset(); }

Analysis* current_analysis() noexcept { return analysis.get(); }

void fail_session(const char* reason) noexcept {
  analysis.reset();
  report_failure("rocescope stopped analysing this capture: %s", reason);
}

}  // namespace rocescope::plugin
