#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "libdecode/wire/status.h"

namespace rocescope::result {

// What the transport suffered: S1 to S9, in order.
enum class Scenario : std::uint8_t {
  kRequestLoss,
  kPsnHole,
  kResponseLoss,
  kRnrOrNakLoss,
  kAccessFlag,
  kRange,
  kProtectionDomain,
  kRkey,
  kReadDuplicate,
};

struct ScenarioInfo {
  std::string_view id;    // "S1"
  std::string_view name;  // "request loss"
  std::string_view meaning;
  std::string_view signature;
  std::string_view deciding_evidence;
  std::string_view fix;
  wire::WcStatus status;  // If it is fatal.
  std::optional<wire::WcStatus> other_status;
  std::optional<wire::ResponderFlag> flag;
};

std::span<const ScenarioInfo> scenarios();
const ScenarioInfo& info_of(Scenario scenario);
std::optional<Scenario> scenario_named(std::string_view id);
Scenario scenario_of(wire::ResponderFlag flag);

}  // namespace rocescope::result
