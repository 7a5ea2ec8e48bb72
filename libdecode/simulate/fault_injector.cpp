#include "libdecode/simulate/fault_injector.h"

namespace rocescope::simulate {
namespace {

using wire::Operation;

bool is_among(Fault::Packets packets, const wire::Segment& packet) {
  const wire::OpcodeInfo& info = packet.info();
  using enum Fault::Packets;
  switch (packets) {
    case kAll: return true;
    case kRequests: return info.is_request();
    case kResponses: return info.is_response();
    case kAcks: return info.is_response() && !info.payload && wire::is_ack(packet.syndrome);
    case kNaks: return info.operation == Operation::kAck && !wire::is_ack(packet.syndrome);
    case kReadRequests: return info.operation == Operation::kRead;
    case kReadResponses: return info.operation == Operation::kReadResponse;
    case kCnps: return info.operation == Operation::kCnp;
  }
  return false;
}

bool has_field(Fault::Field field, const wire::OpcodeInfo& info) {
  using enum Fault::Field;
  switch (field) {
    case kAddress:
    case kRkey: return info.has(wire::kReth | wire::kAtomicEth);
    case kLength: return info.has(wire::kReth);
    case kSyndrome:
    case kMsn: return info.has(wire::kAeth);
    case kOriginalValue: return info.has(wire::kAtomicAckEth);
    default: return true;
  }
}

bool matches(const Fault& fault, std::size_t sender, Picoseconds now, const wire::Packet& packet) {
  return now >= fault.start && now < fault.stop && fault.from.value_or(sender) == sender &&
         fault.dest_qpn.value_or(packet.dest_qp) == packet.dest_qp && is_among(fault.packets, packet) &&
         (!fault.first_psn || (packet.psn - fault.first_psn->value()).value() < fault.psns) &&
         has_field(fault.field, packet.info());
}

void corrupt(const Fault& fault, nic::Packet& packet) {
  const auto change = [&]<typename Value>(Value& field, std::uint64_t mask = UINT64_MAX) {
    field = static_cast<Value>(fault.value.value_or(static_cast<std::uint64_t>(field) ^ fault.flip) & mask);
  };
  constexpr std::uint64_t kMask24 = wire::Psn::kRing - 1;
  std::uint32_t psn = packet.psn.value();
  using enum Fault::Field;
  switch (fault.field) {
    case kIcrc: break;
    case kOpcode: change(packet.opcode); break;
    case kPsn: change(psn); break;
    case kDestQp: change(packet.dest_qp, kMask24); break;
    case kAckRequest: change(packet.ack_request, 1); break;
    case kPkey: change(packet.rare.pkey); break;
    case kMigReq: change(packet.rare.migrated, 1); break;
    case kAddress: change(packet.address); break;
    case kRkey: change(packet.rkey); break;
    case kLength: change(packet.dma_length); break;
    case kPayloadLength: change(packet.payload_length, 2 * wire::kLargestMtu - 1); break;
    case kSyndrome: change(packet.syndrome); break;
    case kMsn: change(packet.msn, kMask24); break;
    case kOriginalValue: change(packet.rare.original_value); break;
  }
  packet.psn = wire::Psn(psn);
  if (packet.info().is_atomic()) packet.dma_length = sizeof packet.rare.compare;
  if (!packet.payload.empty()) packet.payload.resize(packet.payload_length);
  // A NIC computes the ICRC over what it has corrupted; a link does not.
  if (fault.field == kIcrc || fault.place == Fault::Place::kLink) packet.icrc = wire::Icrc::kBad;
}

}  // namespace

FaultInjector::Effect FaultInjector::apply(Fault::Place place, std::size_t sender, Picoseconds now,
                                           nic::Packet& packet) {
  Effect effect;
  for (std::size_t index = 0; index < faults_.size() && !effect.drop; ++index) {
    const Fault& fault = faults_[index];
    if (fault.place != place || hits_[index] >= fault.count || !matches(fault, sender, now, packet)) continue;
    if (matched_[index]++ < fault.after || (fault.rate < 1 && !random_.chance(fault.rate))) continue;
    ++hits_[index];
    switch (fault.action) {
      case Fault::Action::kDrop: effect.drop = true; break;
      case Fault::Action::kDuplicate: effect.copy_after = fault.delay; break;
      case Fault::Action::kReorder: effect.delay += fault.delay; break;
      case Fault::Action::kCorrupt: corrupt(fault, packet); break;
    }
  }
  return effect;
}

}  // namespace rocescope::simulate
