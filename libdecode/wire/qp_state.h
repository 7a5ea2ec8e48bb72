#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "libdecode/wire/opcode.h"

namespace rocescope::wire {

enum class QpState : std::uint8_t { kReset, kInit, kRtr, kRts, kSqd, kSqe, kErr };

std::string_view name_of(QpState state);
std::optional<QpState> qp_state_named(std::string_view name);

// The attributes of ibv_modify_qp that some transition must have, as bits.
enum QpAttribute : std::uint32_t {
  kPkeyIndex = 1 << 0,
  kPortNum = 1 << 1,
  kQpAccessFlags = 1 << 2,
  kQkey = 1 << 3,
  kAhAttr = 1 << 4,
  kPathMtu = 1 << 5,
  kDestQpNum = 1 << 6,
  kRqPsn = 1 << 7,
  kMaxDestRdAtomic = 1 << 8,
  kMinRnrTimer = 1 << 9,
  kSqPsn = 1 << 10,
  kTimeout = 1 << 11,
  kRetryCnt = 1 << 12,
  kRnrRetry = 1 << 13,
  kMaxRdAtomic = 1 << 14,
};

// Takes the field ("dest_qp_num") or its mask bit ("IBV_QP_DEST_QPN"), in any letter case.
// An attribute that no transition requires, such as IBV_QP_STATE, gives 0.
std::optional<std::uint32_t> qp_attribute_named(std::string_view name);
std::vector<std::string_view> qp_attribute_names(std::uint32_t attributes);

// The attributes that a transition must set; empty if the transition is not allowed.
std::optional<std::uint32_t> mandatory_attributes(Service service, QpState from, QpState to);

// enum ibv_access_flags.
enum Access : std::uint32_t {
  kLocalWrite = 0x1,
  kRemoteWrite = 0x2,
  kRemoteRead = 0x4,
  kRemoteAtomic = 0x8,
  kMwBind = 0x10,
  kZeroBased = 0x20,
  kOnDemand = 0x40,
  kHugeTlb = 0x80,
  kFlushGlobal = 0x100,
  kFlushPersistent = 0x200,
  kRelaxedOrdering = 0x100000,
};

// Takes "remote_write" or "IBV_ACCESS_REMOTE_WRITE", in any letter case.
std::optional<Access> access_named(std::string_view name);
std::vector<std::string_view> access_names(std::uint32_t access);

// The right that an operation needs at the responder; 0 for one that names no remote memory.
constexpr std::uint32_t access_needed(Operation operation) {
  switch (operation) {
    case Operation::kWrite:
    case Operation::kAtomicWrite: return kRemoteWrite;
    case Operation::kRead: return kRemoteRead;
    case Operation::kCompareSwap:
    case Operation::kFetchAdd: return kRemoteAtomic;
    case Operation::kFlush: return kFlushGlobal | kFlushPersistent;
    default: return 0;
  }
}

}  // namespace rocescope::wire
