#pragma once

#include <span>
#include <string>

#include "libdecode/nic/types.h"

namespace rocescope::check {

using wire::FrameNumber;

enum class Rule : std::uint8_t {
  kOpcode,
  kHeaderLength,
  kPadding,
  kPayloadLength,
  kIcrc,
  kPkey,
  kFixedField,
  kAckRequest,
  kOpcodeOrder,
  kWriteLength,
  kPsnReused,
  kPsnSkipped,
  kReadDepth,
  kResumedRead,
  kResendStart,
  kTimeoutEarly,
  kRnrWait,
  kRetryLimit,
  kRnrRetryLimit,
  kReservedSyndrome,
  kAckPsn,
  kMsn,
  kNakPsn,
  kNakRepeated,
  kNakMissing,
  kWrongNak,
  kResponseOpcode,
  kReadResponseLength,
  kAtomicReplay,
  kAccessNotRefused,
  kTrafficAfterFatalNak,
  kCnpIgnored,
  kCompletionStatus,
};
inline constexpr std::size_t kRuleCount = static_cast<std::size_t>(Rule::kCompletionStatus) + 1;

struct RuleInfo {
  std::string_view name;  // Stable: scripts rely on it.
  std::string_view demand;
  // A device that breaks it once usually does so throughout, so a QP's repeats count as the same fault.
  bool systematic;
  // Empty: the frontend that made the packet.
  std::optional<nic::Wrapper> wrapper = {};
};
const RuleInfo& info_of(Rule rule);

enum class Side : std::uint8_t { kRequester, kResponder };
std::string_view name_of(Side side);

struct Violation {
  Rule rule = Rule::kOpcode;
  FrameNumber frame = 0;
  Side side = Side::kRequester;
  nic::Wrapper wrapper = nic::Wrapper::kRequesterFrontend;
  wire::Endpoint guilty;
  wire::Endpoint peer;
  wire::Psn psn;
  std::string expected;
  std::string actual;
  std::uint64_t repeats = 0;  // Later packets with the same fault.
};

// Something odd that is nobody's violation.
struct Note {
  std::string cause;
  FrameNumber frame = 0;  // The first.
  std::uint64_t count = 0;
  std::string summary;
};

struct NotChecked {
  Rule rule;
  std::string reason;
};

}  // namespace rocescope::check
