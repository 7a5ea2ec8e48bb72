#include "libdecode/result/scenario.h"

#include <algorithm>
#include <array>

#include "libdecode/base/text.h"

namespace rocescope::result {
namespace {

using wire::ResponderFlag;
using enum wire::WcStatus;

constexpr std::string_view kAccessNak =
    "NAK 0x62 on the packet that carries the rkey, then silence. S5 to S8 all look like this.";
constexpr std::string_view kRegionTable =
    "The responder's MR table (--context) or its WC_FLAG_RESP_* flag (--log) decides.";
constexpr std::string_view kBothEnds = "Captures from both ends (--taps) decide.";

constexpr std::array<ScenarioInfo, 9> kScenarios{{
    {"S1", "request loss", "Requests do not reach the responder, or it discards them.",
     "A sequence NAK and go-back-N, or resends at the ACK timeout with no answer.", kBothEnds,
     "Look for drops towards the responder: switch discard counters, the link, and that the responder's process and QP "
     "are alive.",
     kRetryExcErr, std::nullopt, std::nullopt},
    {"S2", "PSN hole",
     "Later PSNs arrive while one never does: it is skipped, it is lost on every attempt, or the start PSNs disagree.",
     "One sequence NAK, then timeouts; every resend lacks the same PSN or fails to deliver it.", kBothEnds,
     "Find what is special about that one packet (its size, its content, an ACL), or why the sender skips it.",
     kRetryExcErr, std::nullopt, std::nullopt},
    {"S3", "response loss", "The responder answers, and the ACK or response is lost.",
     "Duplicates that are answered again; or a READ asked for again after a gap in its responses (implied NAK).",
     kBothEnds,
     "Look for drops on the return path: its route, its traffic class, and the requester's receive discard counters.",
     kRetryExcErr, std::nullopt, std::nullopt},
    {"S4", "receiver not ready or NAK loss", "The responder has no receive posted, or a NAK of any kind is lost.",
     "RNR NAKs; or a NAK that leaves the responder and is followed by a timeout instead of a prompt resend.", kBothEnds,
     "Post receives earlier or deepen the receive queue; set rnr_retry to 7 and a moderate min_rnr_timer, such as 12.",
     kRnrRetryExcErr, kRetryExcErr, std::nullopt},
    {"S5", "access flag", "The memory region, window or QP lacks the right for this operation.",
     "NAK 0x62 for a region's right, NAK 0x61 for a QP's. Other kinds of operation work with the same key.",
     kRegionTable, "Give the right in both ibv_reg_mr's access flags and the responder QP's qp_access_flags.",
     kRemAccessErr, kRemInvReqErr, ResponderFlag::kAccess},
    {"S6", "range", "The length or address is wrong or corrupted.",
     "NAK 0x62 for a range outside the region, NAK 0x61 for a WRITE whose packets contradict its length.", kRegionTable,
     "Check the request's remote address plus length against the region that the responder registered.", kRemAccessErr,
     kRemInvReqErr, ResponderFlag::kRange},
    {"S7", "protection domain", "The key belongs to another protection domain than the responder's QP.", kAccessNak,
     kRegionTable,
     "Register the region in the protection domain, and on the device, of the QP that receives the request.",
     kRemAccessErr, std::nullopt, ResponderFlag::kPd},
    {"S8", "R_Key", "The key is corrupted, stale or invalidated.", kAccessNak, kRegionTable,
     "Check how the rkey reaches the requester (byte order, lkey for rkey), and keep the region registered until the "
     "peer is done.",
     kRemAccessErr, std::nullopt, ResponderFlag::kRkey},
    {"S9", "READ duplicate or limit", "READs are duplicated, or more are outstanding than the responder allows.",
     "NAK 0x61 or 0x64 on a READ or atomic; or a READ that is answered twice.",
     "The responder's max_dest_rd_atomic (--context, or the CM exchange) decides.",
     "Keep the requester's max_rd_atomic at or below the responder's max_dest_rd_atomic, and both above 0.",
     kRemInvReqErr, kRemInvRdReqErr, ResponderFlag::kOp},
}};

}  // namespace

std::span<const ScenarioInfo> scenarios() { return kScenarios; }

const ScenarioInfo& info_of(Scenario scenario) { return kScenarios.at(static_cast<std::size_t>(scenario)); }

std::optional<Scenario> scenario_named(std::string_view id) {
  const auto* found = std::ranges::find(kScenarios, upper_case(id), &ScenarioInfo::id);
  if (found == kScenarios.end()) return std::nullopt;
  return static_cast<Scenario>(found - kScenarios.begin());
}

Scenario scenario_of(ResponderFlag flag) {
  return static_cast<Scenario>(std::ranges::find(kScenarios, std::optional(flag), &ScenarioInfo::flag) -
                               kScenarios.begin());
}

}  // namespace rocescope::result
