#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libdecode/site/profile.h"

namespace rocescope::simulate {

std::vector<std::string_view> built_in_scenario_names();
// The scenario file of "healthy", "S1" to "S9" and the rest, in any letter case.
std::optional<std::string> built_in_scenario(std::string_view name, const site::Profile& profile);

}  // namespace rocescope::simulate
