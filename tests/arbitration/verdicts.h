#pragma once

#include <string>

#include "libdecode/arbitration/result.h"

namespace rocescope::test {

// One sign for each hypothesis, in their order: + supported, - ruled out, ? undecided.
inline std::string signs_of(const arbitration::Group& group) {
  std::string signs;
  for (const arbitration::Judgement& judgement : group.judgements)
    signs += std::string_view("?+-").at(static_cast<std::size_t>(judgement.verdict));
  return signs;
}

// Of fixed priority, round-robin and ready-first.
inline std::string policies_of(const arbitration::Group& group) { return signs_of(group).substr(0, 3); }

}  // namespace rocescope::test
