#include "libdecode/report/analyze/rollup_text.h"

#include <fmt/core.h>

#include "libdecode/base/text.h"

namespace rocescope::report {
namespace {

using result::State;

// A fleet has too many hosts and links to list, and only the top of them tells anything.
std::size_t rows_of(const result::Grouping& grouping) {
  return std::min<std::size_t>(grouping.groups.size(), grouping.key == "hosts" || grouping.key == "links" ? 5 : 12);
}

}  // namespace

std::string capture_name(const result::CaptureReport& capture) {
  constexpr std::size_t kMostNamed = 8;
  const std::vector<std::string>& files = capture.files;
  if (files.size() > kMostNamed)
    return printable(fmt::format("{} + {} more + {}", files.front(), files.size() - 2, files.back()));
  std::string name;
  for (const std::string& file : files) name.append(name.empty() ? "" : " + ").append(file);
  return printable(name);
}

void write_groupings(const result::RollUp& rollup, Page& page) {
  if (!rollup.has_trouble()) return;
  page.line();
  page.line(page.inked(Ink::kBold, "ROLL-UP     failed  inconclusive  recovered  healthy"));
  for (const result::Grouping& grouping : rollup.groupings) {
    const std::size_t rows = rows_of(grouping);
    for (std::size_t row = 0; row < rows; ++row) {
      const result::Group& group = grouping.groups[row];
      const auto count = [&](State state) { return group.count(state) > 0 ? std::to_string(group.count(state)) : "."; };
      page.line(fmt::format("  {} {:>6}  {:>12}  {:>9}  {:>7}  {}",
                            page.inked(Ink::kFaint, fmt::format("{:<9}", row == 0 ? grouping.title : "")),
                            count(State::kFailed), count(State::kInconclusive), count(State::kRecovered),
                            count(State::kHealthy), group.name));
    }
    if (rows < grouping.groups.size())
      page.line(page.inked(Ink::kFaint, fmt::format("{:54}and {} more", "", grouping.groups.size() - rows)));
  }
}

std::string rotation_text(const result::RollUp& rollup) {
  if (rollup.rotated_files == 0) return {};
  return fmt::format(
      "{} files look rotated by tcpdump or dumpcap. Each was judged alone; analyze --join follows connections "
      "across them.",
      rollup.rotated_files);
}

}  // namespace rocescope::report
