#include "libdecode/report/junit.h"

#include <fmt/core.h>

#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <ostream>

#include "libdecode/base/text.h"

namespace rocescope::report {
namespace {

constexpr std::array<std::string_view, 4> kElements{"", "failure", "error", "skipped"};

std::string counts_of(std::span<const JunitSuite> suites) {
  std::array<std::size_t, kElements.size()> counts{};
  std::size_t tests = 0;
  for (const JunitSuite& suite : suites) {
    tests += suite.cases.size();
    for (const JunitCase& each : suite.cases) ++counts.at(static_cast<std::size_t>(each.result));
  }
  return fmt::format(R"(tests="{}" failures="{}" errors="{}" skipped="{}")", tests, counts[1], counts[2], counts[3]);
}

}  // namespace

std::string xml_escaped(std::string_view text) {
  std::string escaped;
  for (std::size_t end = 0; end != std::string_view::npos; text.remove_prefix(std::min(end + 1, text.size()))) {
    end = text.find('\n');
    escaped += printable(text.substr(0, end)) + (end != std::string_view::npos ? "\n" : "");
  }
  // The last two are valid UTF-8 that XML forbids.
  constexpr std::array<std::pair<const char*, const char*>, 6> kReplacements{{{"&", "&amp;"},
                                                                              {"<", "&lt;"},
                                                                              {">", "&gt;"},
                                                                              {"\"", "&quot;"},
                                                                              {"\xEF\xBF\xBE", "\\uFFFE"},
                                                                              {"\xEF\xBF\xBF", "\\uFFFF"}}};
  for (const auto& [from, to] : kReplacements) {
    if (escaped.find(from) != std::string::npos) boost::replace_all(escaped, from, to);  // The search is much faster.
  }
  return escaped;
}

void write_junit(std::string_view name, std::span<const JunitSuite> suites, std::ostream& out) {
  out << R"(<?xml version="1.0" encoding="UTF-8"?>)" << '\n'
      << fmt::format(R"(<testsuites name="{}" {}>)", xml_escaped(name), counts_of(suites)) << '\n';
  for (const JunitSuite& suite : suites) {
    const std::string suite_name = xml_escaped(suite.name);
    out << fmt::format(R"(  <testsuite name="{}" {}>)", suite_name, counts_of({&suite, 1})) << '\n';
    for (const JunitCase& each : suite.cases) {
      out << fmt::format(R"(    <testcase classname="{}" name="{}">)", suite_name, xml_escaped(each.name));
      if (each.result != JunitCase::Result::kPassed) {
        out << fmt::format(R"(<{0} message="{1}">{2}</{0}>)", kElements.at(static_cast<std::size_t>(each.result)),
                           xml_escaped(each.message), xml_escaped(each.details));
      } else if (!each.details.empty()) {
        out << "<system-out>" << xml_escaped(each.details) << "</system-out>";
      }
      out << "</testcase>\n";
    }
    out << "  </testsuite>\n";
  }
  out << "</testsuites>\n";
}

}  // namespace rocescope::report
