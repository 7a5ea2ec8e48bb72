#pragma once

#include <iosfwd>
#include <span>
#include <string>
#include <vector>

// JUnit XML, as CI servers read it. Any bytes are safe in any of the texts.
namespace rocescope::report {

struct JunitCase {
  enum class Result { kPassed, kFailed, kError, kSkipped };

  std::string name;
  Result result = Result::kPassed;
  std::string message;  // One line.
  std::string details;
};

struct JunitSuite {
  std::string name;  // Also the class name of its cases.
  std::vector<JunitCase> cases;
};

void write_junit(std::string_view name, std::span<const JunitSuite> suites, std::ostream& out);

// For an element's text or an attribute's value. Line breaks are kept.
std::string xml_escaped(std::string_view text);

}  // namespace rocescope::report
