#include "libdecode/diagnose/connection/timer.h"

#include "libdecode/flow/quality.h"
#include "libdecode/wire/aeth.h"

namespace rocescope::diagnose {
namespace {

// An adaptive timer may use each step twice, so fewer equal waits are no ceiling.
constexpr std::uint32_t kWaitsOfAPeriod = 3;
// An adaptive timer starts below this.
constexpr Nanoseconds kLongWait = flow::kLatestArrival;

bool fits_a_timeout(Nanoseconds wait) {
  const Nanoseconds nearest = wire::ack_timeout(wire::timeout_code_for(wait));
  return std::abs(wait - nearest) <= nearest / 8;
}

}  // namespace

Timer Timer::of(const flow::Episode& episode) {
  if (episode.timeouts == 0) return {};
  const bool is_steady = episode.waits.steady >= kWaitsOfAPeriod;
  const bool grew =
      !episode.waits.shrank && episode.waits.longest - episode.waits.shortest >= episode.waits.shortest / 2;
  const bool still_grows = episode.timeouts >= kWaitsOfAPeriod && episode.waits.steady == 1;
  if (grew && (episode.waits.shortest < kLongWait || still_grows)) {
    const bool reached_ceiling = is_steady && episode.waits.latest >= kLongWait;
    return {true, reached_ceiling ? std::optional(episode.waits.latest) : std::nullopt};
  }
  // The first wait is measured from a packet, the later ones from timer to timer.
  if (episode.waits.shortest >= kLongWait) return {false, episode.waits.shortest};
  return {false,
          is_steady && fits_a_timeout(episode.waits.latest) ? std::optional(episode.waits.latest) : std::nullopt};
}

}  // namespace rocescope::diagnose
