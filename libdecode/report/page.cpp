#include "libdecode/report/page.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ostream>

namespace rocescope::report {
namespace {

constexpr std::size_t kTextColumn = 12;
constexpr std::size_t kNarrowest = 30;

}  // namespace

std::string Page::inked(Ink ink, std::string_view text) const {
  constexpr std::array<std::string_view, 6> kCodes{"", "1", "2", "1;31", "1;33", "32"};
  if (!style_.colour || ink == Ink::kPlain) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes.at(static_cast<std::size_t>(ink)), text);
}

void Page::line(std::string_view text) { out_ << text << '\n'; }

void Page::field(std::string_view label, std::string_view text) {
  if (text.empty()) return;
  out_ << inked(Ink::kFaint, fmt::format("  {:<{}} ", label, kTextColumn - 3));
  wrap(text, kTextColumn);
}

void Page::wrap(std::string_view text, std::size_t indent) {
  const std::vector<std::string> lines = wrapped(text, std::max(style_.width, indent + kNarrowest) - indent);
  line(fmt::format("{}", fmt::join(lines, '\n' + std::string(indent, ' '))));
}

std::vector<std::string> wrapped(std::string_view text, std::size_t width) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    std::size_t end = text.size() > width ? text.rfind(' ', width) : text.size();
    if (end == std::string_view::npos) end = std::min(text.find(' '), text.size());
    lines.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return lines;
}

}  // namespace rocescope::report
