#include "libdecode/report/page.h"

#include <fmt/core.h>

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
  const std::size_t room = std::max(style_.width, indent + kNarrowest) - indent;
  while (text.size() > room) {
    std::size_t end = text.rfind(' ', room);
    if (end == std::string_view::npos) end = text.find(' ');
    if (end == std::string_view::npos) break;
    out_ << text.substr(0, end) << '\n' << std::string(indent, ' ');
    text.remove_prefix(end + 1);
  }
  line(text);
}

}  // namespace rocescope::report
