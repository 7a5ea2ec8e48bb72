#include "libdecode/nic/requester_frontend.h"

namespace rocescope::nic {
namespace {

using wire::QpState;

wire::Opcode opcode_of(const WorkRequest& request, wire::Place place) {
  if (request.operation == Operation::kRead) return wire::kReadRequest;
  if (request.is_atomic()) return request.operation == Operation::kFetchAdd ? wire::kFetchAdd : wire::kCompareSwap;
  if (request.invalidate && (place & wire::kLast) != 0)
    return place == wire::kOnly ? wire::kSendOnlyInv : wire::kSendLastInv;
  // WRITE's opcodes are laid out as SEND's, and each one with an immediate follows the one without.
  constexpr std::array<int, 4> kByPlace{wire::kSendMiddle, wire::kSendFirst, wire::kSendLast, wire::kSendOnly};
  return static_cast<wire::Opcode>(kByPlace[place] + (request.operation == Operation::kWrite ? wire::kWriteFirst : 0) +
                                   (request.immediate && (place & wire::kLast) != 0 ? 1 : 0));
}

}  // namespace

// The local memory of a READ or atomic is checked when its response arrives.
WcStatus RequesterFrontend::local_status(const WorkRequest& request) const {
  if (qp_.service == wire::Service::kUd && request.length > qp_.attributes.mtu) return WcStatus::kLocLenErr;
  if (!request.lkey || request.needs_response() || request.length == 0) return WcStatus::kSuccess;
  const auto local = qp_.device.mmu.translate(*request.lkey, qp_.pd, qp_.qpn, 0, request.local_address, request.length);
  return local.check.passes == Known::kNo ? qp_.device.profile.bad_lkey_status : WcStatus::kSuccess;
}

bool RequesterFrontend::may_start(const WorkRequest& request) const {
  if (qp_.state != QpState::kRts || (request.fence && qp_.reads_outstanding > 0)) return false;
  // Earlier work completes before a local error does.
  if (local_status(request) != WcStatus::kSuccess) return qp_.acked == qp_.store.end();
  if (qp_.store.end() - qp_.acked >= wire::Psn::kRing / 4) return false;
  if (request.needs_response()) return qp_.reads_outstanding < std::max(qp_.attributes.max_rd_atomic, 1U);
  if (qp_.cursor - qp_.acked >= qp_.attributes.window) return false;
  // Without credits one message still goes, since only its answer can bring new ones.
  return !request.needs_receive() || !qp_.credits || qp_.receives_outstanding < std::max(*qp_.credits, 1U);
}

bool RequesterFrontend::has_packet() const {
  if ((qp_.state != QpState::kRts && qp_.state != QpState::kSqd) || qp_.waiting_for_receiver) return false;
  if (qp_.resend_only || qp_.cursor < qp_.sent) return true;
  if (qp_.cursor < qp_.store.end()) return qp_.cursor - qp_.acked < qp_.attributes.window;
  return !qp_.send_queue.empty() && may_start(qp_.send_queue.front());
}

bool RequesterFrontend::start_work() {
  WorkRequest& request = qp_.send_queue.front();
  if (const WcStatus status = local_status(request); status != WcStatus::kSuccess) {
    qp_.fail_send_queue(status);
    qp_.state = QpState::kSqe;
    if (qp_.is_reliable()) qp_.enter_error();
    return false;
  }
  qp_.store.add(request, wire::packets_for(request.length, qp_.attributes.mtu));
  qp_.reads_outstanding += request.needs_response() ? 1 : 0;
  qp_.receives_outstanding += qp_.is_reliable() && request.needs_receive() ? 1 : 0;
  ++request.id;
  if (--request.count == 0) qp_.send_queue.pop_front();
  return true;
}

// Scenarios do not say which work is signalled. A program signals at least the last before it waits.
bool RequesterFrontend::is_signalled(const Work& work) const {
  if (qp_.device.profile.ack_request_on_every_message.usual()) return true;
  return work.end == qp_.store.end() && (qp_.send_queue.empty() || !may_start(qp_.send_queue.front()));
}

Position RequesterFrontend::fill(const Work& work, Position position, Packet& packet) const {
  const WorkRequest& request = work.request;
  const auto index = static_cast<std::uint64_t>(position - work.first);
  const Slice slice = slice_of(request.length, qp_.attributes.mtu, index);
  packet.opcode = wire::opcode_for(qp_.service, opcode_of(request, slice.place));
  packet.psn = psn_at(position);
  const wire::OpcodeInfo& info = packet.info();
  if (info.has(wire::kReth | wire::kAtomicEth)) {
    packet.address = request.remote_address + slice.offset;
    packet.rkey = request.rkey;
    packet.dma_length = request.length - static_cast<std::uint32_t>(slice.offset);
  }
  packet.immediate = request.invalidate.value_or(request.immediate.value_or(0));
  packet.rare.swap_or_add = request.swap_or_add;
  packet.rare.compare = request.compare;
  packet.rare.xrc_srq = request.srq;
  packet.rare.qkey = qp_.attributes.qkey;
  packet.rare.source_qp = qp_.qpn;
  const std::uint32_t interval = qp_.device.profile.ack_request_interval;
  const bool ack_is_due = (interval != 0 && (index + 1) % interval == 0) ||
                          position + 1 - qp_.acked >= qp_.attributes.window || qp_.resend_only;
  packet.ack_request =
      (completes_by_ack(info) && is_signalled(work)) || info.needs_response() || (info.is_reliable() && ack_is_due);
  if (request.needs_response()) return work.end - position;

  packet.payload_length = static_cast<std::uint16_t>(slice.length);
  if (qp_.device.moves_data) {
    packet.payload.resize(slice.length);
    qp_.device.mmu.read(request.local_address + slice.offset, packet.payload);
  }
  return 1;
}

bool RequesterFrontend::next_packet(Packet& packet) {
  if (qp_.resend_only) {
    fill(*qp_.store.find(*qp_.resend_only), *qp_.resend_only, packet);
    qp_.resend_only.reset();
    return true;
  }
  if (qp_.cursor == qp_.store.end() && !start_work()) return false;
  const Work& work = *qp_.store.find(qp_.cursor);
  const Position position = qp_.cursor;
  qp_.cursor += fill(work, position, packet);
  if (position >= qp_.sent && packet.ack_request && !qp_.timed) qp_.timed = {position, qp_.device.now};
  qp_.sent = std::max(qp_.sent, qp_.cursor);
  if (qp_.is_reliable()) return true;

  qp_.acked = qp_.cursor;
  if (qp_.cursor == work.end) {
    qp_.complete(work.request, WcStatus::kSuccess);
    qp_.store.erase(work.end);
    qp_.store.settle();
  }
  return true;
}

}  // namespace rocescope::nic
