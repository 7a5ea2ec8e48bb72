#include "libdecode/arbitration/turn_shares.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "libdecode/arbitration/hypothesis.h"

namespace rocescope::arbitration {
namespace {

constexpr double kUnequal = 1.05;
constexpr double kUnequalWithHeaders = 1.25;  // A quota of bytes may or may not count them.
constexpr double kStandardErrors = 5;
constexpr std::size_t kMostNamed = 4;

double mean_packets(const TurnShare& share) { return share.packets / share.turns; }

double variance_of_mean(const TurnShare& share) {
  return std::max(share.packet_squares / share.turns - std::pow(mean_packets(share), 2), 0.0) / share.turns;
}

// An arbiter may count packets or bytes, so both must differ.
bool is_longer(const TurnShare& a, const TurnShare& b) {
  const double in_packets = mean_packets(a) / mean_packets(b);
  const double in_bytes = a.bytes / a.turns / (b.bytes / b.turns);
  return in_packets > kUnequal && in_bytes > (in_packets > kUnequal * in_bytes ? kUnequalWithHeaders : kUnequal) &&
         mean_packets(a) - mean_packets(b) > kStandardErrors * std::sqrt(variance_of_mean(a) + variance_of_mean(b));
}

std::string listed(std::vector<std::string> parts) {
  if (const std::size_t count = parts.size(); count > kMostNamed) {
    parts.resize(kMostNamed);
    parts.push_back(fmt::format("and {} more", count - kMostNamed));
  }
  return fmt::format("Turns are unequal: {}", fmt::join(parts, ", "));
}

std::string unequal_lengths(std::span<const TurnShare> shares, std::span<const std::string> names) {
  std::vector<std::size_t> lanes;
  for (std::size_t lane = 0; lane < shares.size(); ++lane) {
    if (shares[lane].turns >= kFewestTests) lanes.push_back(lane);
  }
  if (lanes.empty()) return {};
  std::ranges::stable_sort(lanes, {}, [&](std::size_t lane) { return mean_packets(shares[lane]); });
  const std::size_t usual = lanes[(lanes.size() - 1) / 2];
  std::vector<std::string> parts;
  for (const std::size_t lane : lanes) {
    if (is_longer(shares[lane], shares[usual]) || is_longer(shares[usual], shares[lane]))
      parts.push_back(fmt::format("QP {} gets {:.1f} packets a turn", names[lane], mean_packets(shares[lane])));
  }
  if (parts.empty()) return {};
  return fmt::format("{}, where {} gets {:.1f}.", listed(parts),
                     lanes.size() > 2 ? "the median QP" : "QP " + names[usual], mean_packets(shares[usual]));
}

std::string unequal_counts(std::span<const TurnShare> shares, std::span<const std::string> names) {
  std::uint64_t waits = 0;
  std::uint64_t laps = 0;
  std::size_t served = 0;
  std::vector<std::string> starved;
  for (std::size_t lane = 0; lane < shares.size(); ++lane) {
    const TurnShare& share = shares[lane];
    waits += share.waits;
    laps += share.laps;
    served += share.waits >= kFewestTests && !share.misses_rounds() ? 1 : 0;
    if (share.lapped >= kFewestTests && 5 * share.lapped >= share.waits)
      starved.push_back(
          fmt::format("QP {} missed a round in {} of its {} waits", names[lane], share.lapped, share.waits));
  }
  if (!starved.empty() && starved.size() <= served) return listed(starved) + ".";
  const auto most = std::ranges::max_element(shares, {}, &TurnShare::laps);
  if (laps < kFewestTests || 5 * laps < waits || 10 * most->laps < 9 * laps) return {};
  return listed({fmt::format("QP {} had a second turn in {} of {} waits.",
                             names[static_cast<std::size_t>(most - shares.begin())], most->laps, waits)});
}

}  // namespace

std::string unequal_turns(std::span<const TurnShare> shares, std::span<const std::string> names) {
  const std::string lengths = unequal_lengths(shares, names);
  return lengths.empty() ? unequal_counts(shares, names) : lengths;
}

}  // namespace rocescope::arbitration
