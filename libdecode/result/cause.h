#pragma once

#include <span>
#include <string_view>

namespace rocescope::result {

// A root cause that a capture can show. Its name is the `cause` of verdicts and findings.
struct CauseInfo {
  std::string_view name;
  std::string_view meaning;
  std::string_view fix;
};

std::span<const CauseInfo> causes();
const CauseInfo* cause_named(std::string_view name);  // Null if there is none.

}  // namespace rocescope::result
