#include "libdecode/session/analyze.h"

#include "libdecode/capture/error.h"
#include "libdecode/capture/reader.h"

namespace rocescope::session {

std::optional<CaptureReport> analyze_input(const capture::Input& input, const Settings& settings,
                                           const Subscription& subscription) {
  if (!input.error.empty()) return CaptureReport{.files = {input.path}, .error = input.error};
  try {
    Session session(settings, subscription);
    session.open(capture::open_capture(input.path), input.path);
    session.read();
    return session.snapshot();
  } catch (const capture::ReadError& error) {
    if (input.may_skip && dynamic_cast<const capture::NotACapture*>(&error) != nullptr) return std::nullopt;
    return CaptureReport{.files = {input.path}, .error = error.what()};
  } catch (const std::bad_alloc&) {
    return CaptureReport{.files = {input.path}, .error = "out of memory"};
  }
}

CaptureReport analyze_file(const std::string& path, const Settings& settings, const Subscription& subscription) {
  return analyze_input({path}, settings, subscription).value_or(CaptureReport{});
}

}  // namespace rocescope::session
