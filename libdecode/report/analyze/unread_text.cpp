#include "libdecode/report/analyze/unread_text.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "libdecode/base/text.h"
#include "libdecode/report/analyze/rollup_text.h"
#include "libdecode/session/shard.h"

namespace rocescope::report {
namespace {

bool is_unread(const result::CaptureReport& capture) { return capture.error && !session::is_missing_shards(capture); }

}  // namespace

std::string captures_text(const result::Report& report) {
  const auto missing = static_cast<std::size_t>(std::ranges::count_if(report.captures, session::is_missing_shards));
  return counted(report.captures.size() - missing, "capture");
}

std::string unread_text(const result::Report& report) {
  std::vector<std::string> parts;
  for (const result::CaptureReport& capture : report.captures) {
    if (session::is_missing_shards(capture)) parts.push_back(capture_name(capture) + " missing");
  }
  if (const auto unread = std::ranges::count_if(report.captures, is_unread); unread > 0)
    parts.push_back(fmt::format("{} not read in full", unread));
  return fmt::format("{}", fmt::join(parts, "; "));
}

void write_unread(const result::Report& report, Page& page) {
  constexpr std::size_t kMostNamed = 10;
  std::size_t count = 0;
  for (const result::CaptureReport& capture : report.captures) {
    if (is_unread(capture) && ++count <= kMostNamed)
      page.field(count == 1 ? "Unread" : "", capture_name(capture) + ": " + printable(capture.error.value_or("")));
  }
  if (count > kMostNamed) page.field("", fmt::format("and {} more", count - kMostNamed));
}

}  // namespace rocescope::report
