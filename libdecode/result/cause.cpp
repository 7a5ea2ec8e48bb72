#include "libdecode/result/cause.h"

#include <algorithm>

namespace rocescope::result {
namespace {

constexpr CauseInfo kCauses[]{
    {Cause::kNone, "", Rank::kNote},
#define CAUSE(identifier, name, rank, ...) {Cause::identifier, name, Rank::rank, __VA_ARGS__},
#include "libdecode/result/causes.inc"
#undef CAUSE
};

}  // namespace

std::span<const CauseInfo> causes() { return std::span(kCauses).subspan(1); }

const CauseInfo& info_of(Cause cause) { return kCauses[static_cast<std::size_t>(cause)]; }

std::optional<Cause> cause_named(std::string_view name) {
  const auto found = std::ranges::find(causes(), name, &CauseInfo::name);
  return found == causes().end() ? std::nullopt : std::optional(found->cause);
}

}  // namespace rocescope::result
