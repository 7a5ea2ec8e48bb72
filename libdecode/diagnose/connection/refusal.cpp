#include <fmt/core.h>

#include "libdecode/diagnose/connection/rules.h"
#include "libdecode/wire/aeth.h"
#include "libdecode/wire/qp_state.h"

namespace rocescope::diagnose {
namespace {

using flow::Message;
using wire::Operation;
using enum Scenario;
using enum Confidence;

bool worked_before(const Case& c, Operation operation) {
  return (c.lane.facts().accepted_operations >> static_cast<unsigned>(operation) & 1U) != 0;
}

void judge_read_refusal(const Case& c, const Message& request, Judgement& judgement) {
  const std::uint32_t outstanding = request.reads_ahead + 1U;
  const auto limit = c.responder_settings.max_dest_rd_atomic;
  if (limit && outstanding > *limit) {
    judgement.conclude(
        {kReadDuplicate}, *limit == 0 ? kCertain : kLikely,
        fmt::format("It was outstanding READ or atomic number {}, and the responder's max_dest_rd_atomic is {}.",
                    outstanding, *limit));
  } else if (limit) {
    judgement.conclude({kAccessFlag}, kLikely,
                       fmt::format("It was within max_dest_rd_atomic ({}), which leaves the right missing from the "
                                   "responder QP's qp_access_flags.",
                                   *limit));
  } else if (outstanding > 1 && worked_before(c, request.info().operation)) {
    judgement.conclude(
        {kReadDuplicate, kAccessFlag}, kLikely,
        fmt::format(
            "Such requests had worked, and {} were outstanding: probably more than the responder's max_dest_rd_atomic.",
            outstanding));
  } else {
    judgement.conclude(
        {kAccessFlag, kReadDuplicate}, kAmbiguous,
        "Either the responder QP's qp_access_flags lack the right, or its max_dest_rd_atomic is too low.");
  }
}

// The first packet of a size that the responder has not accepted yet is where unequal MTUs show.
bool shows_mtu_mismatch(const Case& c, const Message& request) {
  const auto theirs = c.responder_settings.mtu;
  const bool fragmented = request.info().place == wire::kFirst;
  if (theirs) return fragmented ? request.first_payload != *theirs : request.first_payload > *theirs;
  const std::uint16_t answered_with = c.lane.facts().response_mtu;
  if (answered_with != 0)
    return fragmented ? request.first_payload != answered_with : request.first_payload > answered_with;
  const bool larger =
      request.first_payload > c.lane.facts().largest_accepted && request.first_payload > wire::kSmallestMtu;
  return worked_before(c, request.info().operation) && (fragmented ? !c.lane.facts().accepted_fragments : larger);
}

void judge_invalid_request(const Case& c, const Message& request, Judgement& judgement) {
  const wire::OpcodeInfo& info = request.info();
  const std::uint32_t needed = wire::access_needed(info.operation);
  if (info.is_atomic() && request.has_key && request.address % 8 != 0) {
    judgement.name_cause(Cause::kMisalignedAtomic, kCertain, "An atomic's address must be a multiple of 8.");
  } else if (request.length_contradicted) {
    judge_contradicted_length(request, judgement);
  } else if (c.responder_settings.access && needed != 0 && (*c.responder_settings.access & needed) == 0) {
    judgement.conclude({kAccessFlag}, kCertain,
                       fmt::format("The responder QP's access flags lack {}.", wire::access_names(needed).front()));
  } else if (info.needs_response()) {
    judge_read_refusal(c, request, judgement);
  } else if (shows_mtu_mismatch(c, request)) {
    judgement.name_cause(
        Cause::kMtuMismatch, kLikely,
        fmt::format("It is the first packet here of {} bytes{}, so the responder's path MTU probably differs.",
                    request.first_payload, info.place == wire::kFirst ? " that starts a longer message" : ""));
    if (info.operation == Operation::kWrite && !c.responder_settings.mtu) judgement.candidates = {kAccessFlag};
  } else if (info.operation == Operation::kWrite && c.seen_at_responder) {
    judgement.conclude({kAccessFlag}, kLikely,
                       "It arrived with consistent lengths, which leaves remote_write missing from the responder QP's "
                       "qp_access_flags.");
  } else if (info.operation == Operation::kWrite) {
    judgement.conclude({kAccessFlag, kRange}, worked_before(c, Operation::kWrite) ? kAmbiguous : kLikely,
                       "Its lengths are consistent here. Either the responder QP's qp_access_flags lack remote_write, "
                       "or the length was corrupted beyond this tap.");
  } else {
    judgement.name_cause(
        Cause::kReceiveTooSmall, kLikely,
        "A SEND draws this NAK when it is larger than the receive buffer, or when the path MTUs differ.");
  }
}

void judge_operational_error(const std::optional<Message>& request, Judgement& judgement) {
  if (!request) {
    judgement.conclude({}, kAmbiguous,
                       "The network is not at fault. The capture lacks the request: a SEND would point to its receive "
                       "buffer, and any other to memory that the responder's NIC cannot reach.");
    judgement.next_step = "Read the responder's own completion and its kernel log.";
  } else if (request->info().operation == Operation::kSend) {
    judgement.name_cause(
        Cause::kBadReceiveBuffer, kLikely,
        "The network is not at fault: the receive that it landed in is too small, or has a bad lkey or address.");
  } else {
    judgement.name_cause(
        Cause::kResponderMemoryFault, kLikely,
        "The network is not at fault: the responder accepted the request and its NIC could not reach the memory.");
  }
}

void judge_unseen_request(const Case& c, std::uint8_t syndrome, Judgement& judgement) {
  const std::string because = c.requests == nullptr && c.forward().packets > 0
                                  ? "No request can be tied to this NAK, so nothing narrows it down."
                                  : "The capture does not hold the request's headers, so nothing narrows it down.";
  if (syndrome == wire::kNakRemoteAccess) {
    judgement.conclude({kRkey, kRange, kAccessFlag, kProtectionDomain}, kAmbiguous, because);
  } else {
    judgement.conclude({kAccessFlag, kRange, kReadDuplicate}, kAmbiguous, because);
  }
  judgement.next_step =
      "Capture both directions with a snap length of at least 128 bytes, and read the responder's log.";
}

}  // namespace

void judge_contradicted_length(const Message& request, Judgement& judgement) {
  judgement.conclude(
      {kRange}, kLikely,
      fmt::format(
          "Its packets do not add up to the {} bytes that its header states, so the length is wrong or corrupted.",
          request.length));
  judgement.cause = Cause::kLengthContradictsPayload;
  judgement.next_step = info_of(judgement.cause).fix;
}

Judgement judge_refusal(const Case& c, const flow::Episode& episode) {
  const std::uint8_t syndrome = episode.fatal_syndrome;
  const std::optional<Message>& request = episode.message;
  Judgement judgement;
  judgement.observation = fmt::format("{} refused {} with {}.", c.responder.host.text(), request_text(episode),
                                      wire::syndrome_text(syndrome));
  judgement.frames = {request ? request->first_frame : 0, episode.last_nak.frame};

  if (syndrome == wire::kNakRemoteOperation) {
    judge_operational_error(request, judgement);
  } else if (syndrome == wire::kNakInvalidRdRequest) {
    judgement.conclude({kReadDuplicate}, kLikely,
                       "On RC, only devices that use it for a READ beyond their limit send this NAK.");
  } else if (request && syndrome == wire::kNakRemoteAccess && request->invalidates) {
    judgement.conclude(
        {kRkey, kProtectionDomain}, kLikely,
        fmt::format("It asks to invalidate rkey {:#x}, which the responder does not hold or may not invalidate.",
                    request->rkey));
  } else if (!request || (!request->has_key &&
                          (syndrome == wire::kNakRemoteAccess || request->info().operation != Operation::kSend))) {
    judge_unseen_request(c, syndrome, judgement);
  } else if (syndrome == wire::kNakRemoteAccess) {
    judge_access(c, *request, judgement);
  } else {
    judge_invalid_request(c, *request, judgement);
  }

  if (episode.timeouts > 0) {
    judgement.frames.push_back(episode.last_resend.frame);
    judgement.candidates.insert(judgement.candidates.begin(), kRnrOrNakLoss);
    judgement.confidence = kLikely;
    judgement.reasoning = sentences(
        {judgement.reasoning,
         fmt::format("The NAK did not reach the requester, which sent the request again {}.", resends_text(episode))});
  }
  return judgement;
}

}  // namespace rocescope::diagnose
