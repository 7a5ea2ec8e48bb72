#include "libdecode/flow/cm_tracker.h"

namespace rocescope::flow {
namespace {

// A REQ is repeated after hundreds of milliseconds at the least. Sooner, it is a mirror port's copy.
constexpr Nanoseconds kSoonestRepeat = 10 * kMillisecond;

Agreement agree(const wire::Packet& reply, const wire::CmOffer& request, const wire::CmOffer& offer) {
  Agreement agreement{.ends = {{{reply.destination, request.qpn}, {reply.source, offer.qpn}}}};
  auto& [active, passive] = agreement.settings;
  if (request.mtu != 0) active.mtu = passive.mtu = request.mtu;
  active.retry_cnt = passive.retry_cnt = request.retry_count;
  active.rnr_retry = offer.rnr_retry;
  passive.rnr_retry = request.rnr_retry;
  active.max_rd_atomic = passive.max_dest_rd_atomic = offer.responder_resources;
  passive.max_rd_atomic = active.max_dest_rd_atomic = offer.initiator_depth;
  active.sq_psn = passive.rq_psn = offer.starting_psn.value();
  passive.sq_psn = active.rq_psn = request.starting_psn.value();
  return agreement;
}

}  // namespace

std::optional<Agreement> CmTracker::on_message(const wire::Packet& packet, const wire::CmMessage& message) {
  ++messages_;
  if (message.type == wire::CmType::kReq) on_request(packet, message);
  if (message.type == wire::CmType::kRej) on_reject(packet, message);
  const auto request = pending_.find({packet.destination, packet.source, message.remote_id});
  if (request == pending_.end()) return std::nullopt;
  if (message.type == wire::CmType::kMra) request->second.repeats = 0;
  if (message.type != wire::CmType::kRep) return std::nullopt;
  const std::optional<wire::CmOffer> asked = request->second.offer;
  pending_.erase(request);
  if (!asked || !message.offer) return std::nullopt;
  return agree(packet, *asked, *message.offer);
}

void CmTracker::on_request(const wire::Packet& packet, const wire::CmMessage& message) {
  if (pending_.size() >= kMostPending) pending_.erase(pending_.begin());
  const Stamp now{packet.frame, packet.time};
  const auto [entry, is_new] =
      pending_.try_emplace({packet.source, packet.destination, message.local_id}, Request{message.offer, now, now});
  Request& request = entry->second;
  if (is_new || packet.time - request.last.time < kSoonestRepeat) return;
  ++request.repeats;
  request.last = now;
}

void CmTracker::on_reject(const wire::Packet& packet, const wire::CmMessage& message) {
  // A client that gives up rejects its own request.
  RequestKey key{packet.source, packet.destination, message.local_id};
  const bool by_client = pending_.contains(key);
  if (!by_client) key = {packet.destination, packet.source, message.remote_id};
  const auto& [client, server, id] = key;
  const auto request = pending_.find(key);
  if (request == pending_.end() && key == last_rejected_) return;
  last_rejected_ = key;

  const FailureKey failure_key{client, server, message.reject_reason};
  if (rejected_.size() < kMostFailures || rejected_.contains(failure_key)) {
    FailedConnect& failure = rejected_[failure_key];
    if (failure.attempts++ == 0) {
      failure = {client, server, message.reject_reason, by_client, 0, 1, 0, packet.frame};
      if (request != pending_.end()) {
        failure.request_frame = request->second.first.frame;
        failure.service_id = request->second.offer.value_or(wire::CmOffer{}).service_id;
      }
    }
  }
  if (request != pending_.end()) pending_.erase(request);
}

std::vector<FailedConnect> CmTracker::failures() const {
  std::map<FailureKey, FailedConnect> all = rejected_;
  for (const auto& [key, request] : pending_) {
    if (request.repeats == 0) continue;
    const auto& [client, server, id] = key;
    const FailedConnect first{client,
                              server,
                              std::nullopt,
                              false,
                              request.offer.value_or(wire::CmOffer{}).service_id,
                              0,
                              request.first.frame,
                              request.last.frame};
    ++all.try_emplace({client, server, std::nullopt}, first).first->second.attempts;
  }
  std::vector<FailedConnect> failures;
  failures.reserve(all.size());
  for (const auto& [key, failure] : all) failures.push_back(failure);
  return failures;
}

}  // namespace rocescope::flow
