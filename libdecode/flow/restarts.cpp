#include "libdecode/flow/restarts.h"

#include <algorithm>

namespace rocescope::flow {
namespace {

constexpr int kWitnesses = 2;
// In parts of a silence: how far the ends of another may lie from its own, and how much a timer may vary.
constexpr Nanoseconds kSharedWithin = 4;
constexpr Nanoseconds kTimerWithin = 200;

}  // namespace

bool Restarts::share(std::size_t qp, Silence silence) const {
  // Ranks end together, but reconnect at their own pace.
  return std::ranges::count_if(latest_, [&](const Restart& other) {
           return other.qp != qp && other.silence.length() > silence.length() / kSharedWithin &&
                  std::abs(other.silence.from - silence.from) < silence.length() / kSharedWithin;
         }) >= kWitnesses;
}

bool Restarts::recur(std::size_t qp, Silence silence) const {
  return std::ranges::count_if(latest_, [&](const Restart& other) {
           return other.qp == qp &&
                  std::abs(other.silence.length() - silence.length()) < silence.length() / kTimerWithin;
         }) >= kWitnesses;
}

}  // namespace rocescope::flow
