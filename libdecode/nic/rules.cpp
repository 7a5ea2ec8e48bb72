#include "libdecode/nic/rules.h"

#include <fmt/core.h>

#include <array>

#include "libdecode/wire/qp_state.h"

namespace rocescope::nic {
namespace {

using wire::ResponderFlag;

constexpr std::uint64_t kLongestMessage = 1ULL << 31;

template <typename Value, typename Test>
Known test(const std::optional<Value>& value, Test passes) {
  return value ? known(passes(*value)) : Known::kUnknown;
}

// A check that some devices leave out.
Known if_enforced(Known passes, const site::OneOf<bool>& enforced, Latitude latitude) {
  if (passes == Known::kYes) return passes;
  if (latitude == Latitude::kUsual) return enforced.usual() ? passes : Known::kYes;
  if (!enforced.allows(true)) return Known::kYes;
  return enforced.allows(false) ? Known::kUnknown : passes;
}

std::string_view key_failure(ResponderFlag flag) {
  constexpr std::array<std::string_view, 4> kFailures{"the region lacks that right", "the range leaves the region",
                                                      "the key belongs to another protection domain",
                                                      "the key names no region"};
  return kFailures.at(static_cast<std::size_t>(flag));
}

}  // namespace

KeyCheck check_key(const site::MemoryRegion* region, std::optional<std::uint32_t> pd, std::uint32_t access,
                   std::uint64_t address, std::uint64_t length) {
  if (region == nullptr) return {Known::kNo, ResponderFlag::kRkey};
  if (pd && region->pd && *pd != *region->pd) return {Known::kNo, ResponderFlag::kPd};
  if (access != 0 && region->access && (*region->access & access) == 0) return {Known::kNo, ResponderFlag::kAccess};
  const bool bounded = region->address && region->length;
  if (bounded &&
      (address < *region->address || length > *region->length || address - *region->address > *region->length - length))
    return {Known::kNo, ResponderFlag::kRange};
  return {bounded && pd && region->pd && region->access ? Known::kYes : Known::kUnknown};
}

std::string Answers::text() const {
  std::string text;
  const auto add = [&](std::uint8_t syndrome, const std::string& name) {
    if (allows(syndrome)) text += (text.empty() ? "" : " or ") + name;
  };
  add(wire::kAckNoCredits, "ACK");
  add(wire::kRnrNak, "RNR NAK");
  for (std::uint8_t nak = wire::kNakInvalidRequest; nak <= wire::kNakInvalidRdRequest; ++nak)
    add(nak, fmt::format("NAK {:#x}", nak));
  return text;
}

Answers answers_to(const wire::Segment& request, const ResponderFacts& facts, const site::Profile& profile,
                   Latitude latitude) {
  using wire::kNakInvalidRequest;
  const wire::OpcodeInfo& info = request.info();
  Answers answers;
  const auto require_any = [&](Known passes, const site::OneOf<std::uint8_t>& naks, ResponderFlag flag,
                               std::string_view failure) {
    for (const std::uint8_t nak : naks.values) answers.require(passes, nak, flag, failure);
  };

  answers.require(test(facts.open, [&](Operation open) { return may_follow(open, info); }), kNakInvalidRequest,
                  ResponderFlag::kOp, "the opcode is out of sequence");
  if (const std::uint32_t needed = wire::access_needed(info.operation)) {
    require_any(test(facts.qp_access, [&](std::uint32_t access) { return (access & needed) != 0; }),
                profile.qp_access_nak, ResponderFlag::kAccess, "the QP lacks that right");
  }
  if (info.needs_response()) {
    const Known room = facts.read_limit && facts.reads_in_progress ? known(*facts.reads_in_progress < *facts.read_limit)
                                                                   : Known::kUnknown;
    // Every device refuses when it has no resources at all.
    Known passes = facts.read_limit == 0U ? Known::kNo : if_enforced(room, profile.enforces_read_limit, latitude);
    if (!facts.read_limit) passes = Known::kUnknown;
    require_any(passes, profile.read_limit_nak, ResponderFlag::kOp, "too many READs and atomics are in progress");
  }
  if (info.operation == Operation::kSend ? info.starts_message() : info.has(wire::kImmDt))
    answers.require(facts.receive_posted, wire::kRnrNak, std::nullopt, "no receive is posted");

  Known size =
      test(facts.mtu, [&](std::uint32_t mtu) { return payload_range(info, mtu).holds(request.payload_length); });
  if (info.operation == Operation::kSend) size = if_enforced(size, profile.checks_send_size, latitude);
  answers.require(size, kNakInvalidRequest, ResponderFlag::kRange, "the payload does not fit the MTU");
  answers.require(known(request.dma_length <= kLongestMessage), kNakInvalidRequest, ResponderFlag::kRange,
                  "the DMA length exceeds 2 GiB");

  // A key can die, and a page can be absent, in the middle of a WRITE.
  if (names_memory(request) || (info.operation == Operation::kWrite && !info.starts_message()))
    answers.require(facts.key.passes, wire::kNakRemoteAccess, facts.key.flag, key_failure(facts.key.flag));
  if (info.operation == Operation::kWrite) {
    const auto remaining = info.starts_message() ? request.dma_length : facts.write_remaining;
    answers.require(test(remaining, [&](std::uint32_t bytes) { return fits_write(request, bytes); }),
                    kNakInvalidRequest, ResponderFlag::kRange, "the payload contradicts the DMA length");
  }
  if (info.is_atomic()) {
    answers.require(known(request.address % 8 == 0), kNakInvalidRequest, ResponderFlag::kOp,
                    "the atomic's address is not a multiple of 8");
  }
  if (info.operation == Operation::kSend) {
    require_any(facts.receive_fits, profile.send_too_long_nak, ResponderFlag::kRange,
                "the SEND is larger than the receive");
  }
  answers.require(facts.receive_is_valid, wire::kNakRemoteOperation, std::nullopt, "the responder's own memory is bad");
  if (info.has(wire::kIeth))
    answers.require(facts.may_invalidate, wire::kNakRemoteAccess, ResponderFlag::kRkey,
                    "the key cannot be invalidated");
  answers.require(facts.pages_present, wire::kRnrNak, std::nullopt, "a page is not present");
  return answers;
}

}  // namespace rocescope::nic
