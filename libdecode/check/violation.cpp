#include "libdecode/check/violation.h"

#include <array>

namespace rocescope::check {
namespace {

using enum nic::Wrapper;

constexpr std::array<RuleInfo, kRuleCount> kRules{{
    {"opcode", "The opcode is defined, and is of the connection's service", true},
    {"header_length", "The packet holds every header that its opcode calls for", true},
    {"padding", "Payload and pad fill whole 4-byte words", true},
    {"payload_length", "FIRST and MIDDLE carry one MTU, LAST 1 to MTU bytes, ONLY at most one MTU", true},
    {"icrc", "The ICRC is right, and a packet with a wrong one is not accepted", true},
    {"pkey", "The P_Key is valid, constant, and the profile's", true},
    {"fixed_field", "TVer, MigReq and the reserved bits are as the profile fixes them", true},
    {"ack_request", "The last packet of a reliable SEND or WRITE sets AckReq, if the profile demands it", true},
    {"opcode_order", "A message is ONLY, or FIRST, any MIDDLEs and LAST", false},
    {"write_length", "A WRITE's packets add up to its DMA length", false},
    {"psn_reused", "A PSN names one packet, and a READ takes one for each response", false},
    {"psn_skipped", "The requester leaves out no PSN", false},
    {"read_depth", "No more READs and atomics are outstanding than max_rd_atomic", true},
    {"resumed_read", "A resumed READ's address and length match its PSN", false, kCompleterRetry},
    {"resend_start", "After a sequence NAK, the resend starts at its PSN or with that message", false, kCompleterRetry},
    {"timeout_early", "Unprompted resends are one ACK timeout apart, unless the timer may adapt", true,
     kCompleterRetry},
    {"rnr_wait", "A resend waits as long as the RNR NAK asked", true, kCompleterRetry},
    {"retry_limit", "At most retry_cnt resends follow one another", false, kCompleterRetry},
    {"rnr_retry_limit", "At most rnr_retry resends follow RNR NAKs", false, kCompleterRetry},
    {"reserved_syndrome", "The AETH's syndrome is defined for this packet", true},
    {"ack_psn", "A response names a PSN that was sent", false},
    {"msn", "The MSN counts the completed messages", true},
    {"nak_psn", "A sequence NAK names the PSN that the responder expects", false},
    {"nak_repeated", "A gap draws one sequence NAK, or at most one for each round of resends", false},
    {"nak_missing", "A gap draws a sequence NAK, unless the profile allows out-of-order placement", false},
    {"wrong_nak", "A NAK's kind fits the request that it refuses", false},
    {"response_opcode", "A response is of its request's kind, and a READ's run FIRST, MIDDLE, LAST", false},
    {"read_response_length", "A READ's responses carry the bytes that it asked for", true},
    {"atomic_replay", "A repeated atomic gets the saved result", false},
    {"access_not_refused", "A request that its key, its QP or its alignment forbids is refused", false, kMmuWrapper},
    {"traffic_after_fatal_nak", "Both QPs fall silent after a fatal NAK", true},
    {"cnp_ignored", "A run of CNPs slows the sender", true, kCcModule},
    {"completion_status", "The log's completions are those that the packets lead to", false, kCompleterFrontend},
}};

}  // namespace

const RuleInfo& info_of(Rule rule) { return kRules.at(static_cast<std::size_t>(rule)); }

std::string_view name_of(Side side) { return side == Side::kRequester ? "requester" : "responder"; }

}  // namespace rocescope::check
