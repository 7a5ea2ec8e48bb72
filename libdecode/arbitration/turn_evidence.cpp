#include "libdecode/arbitration/turn_evidence.h"

#include <algorithm>
#include <ranges>

#include "libdecode/arbitration/order.h"

namespace rocescope::arbitration {
namespace {

constexpr double kIdle = 4;  // Times as long as the packets take when they are back to back.
constexpr double kEqualTurn = 1.25;
constexpr double kUnequalTurn = 2;  // A deficit counter can make one turn twice another.
// Where no turn was cut short, round-robin still allows one of this size, or of one message.
constexpr std::uint64_t kLongestTurn = 256 << 10;
// A READ that is answered this soon has crossed no switch.
constexpr wire::Nanoseconds kNearSender = 1500;
constexpr std::size_t kSamples = 512;

constexpr std::string_view kContention = "QPs that are interrupted in the middle of a message, or queued READs";
constexpr Wording kWording{
    "wait",
    {{{"only QPs with {} numbers went ahead of the one that waited",
       "the QP waited for one that it should outrank if {} numbers go first; the reverse order fares no better",
       kContention},
      {"each other QP had at most one turn, and none a longer one",
       "another QP had a second turn, or a much longer one", "QPs that are interrupted in the middle of a message"},
      {"READs were answered in the order asked, and no QP was interrupted",
       "a QP that became ready later went first, or kept the port", "queued READs that are answered whole"},
      {"the QP stood at its window or was paced, and the port fell idle",
       "the QP showed no stall and the port stayed busy", "QPs that stop in the middle of a message"},
      {"the QP was ready, and the port was busy with others throughout", "", kContention}}}};

// Indexes of turns, from the latest back, each greater by `key` than all after it.
template <typename Key>
class Peaks {
 public:
  // Returns one past the latest earlier turn with a key as great; 0 if there is none.
  std::size_t add(std::size_t index, Key key) {
    while (!peaks_.empty() && peaks_.back().second < key) peaks_.pop_back();
    const std::size_t rival = peaks_.empty() ? 0 : peaks_.back().first + 1;
    if (!peaks_.empty() && peaks_.back().second == key) peaks_.pop_back();
    peaks_.emplace_back(index, key);
    return rival;
  }
  // The turn with the greatest key from `from` on, of which there must be one.
  std::size_t greatest_since(std::size_t from) const {
    return std::ranges::lower_bound(peaks_, from, {}, &std::pair<std::size_t, Key>::first)->first;
  }

 private:
  std::vector<std::pair<std::size_t, Key>> peaks_;
};

// The lower quartile, from a sample that does not fall in step with a rotation.
template <typename Value>
double low_value(std::size_t count, Value value_at) {
  std::vector<double> values;
  for (std::size_t step = 0; step < std::min(count, kSamples); ++step)
    values.push_back(value_at(count <= kSamples ? step : step * 2654435761U % count));
  return values.empty() ? 0 : quantile(values, 0.25);
}

class Weigher {
 public:
  Weigher(std::span<const Turn> turns, PortTiming timing, Evidence& evidence)
      : turns_(turns), timing_(timing), evidence_(evidence), latest_asked_(turns.size()), waited_(turns.size()) {
    byte_time_ = low_value(turns.size() - 1, [&](std::size_t index) {
      const Turn& turn = turns[index];
      const Turn& next = turns[index + 1];
      return static_cast<double>(next.start - turn.start + timing.tick) /
             static_cast<double>(turn.bytes + std::max(next.largest - turn.largest, 0));
    });
    std::vector<const Turn*> cut;
    for (std::size_t index = 0; index < turns.size(); ++index) {
      if (turns[index].wait == Wait::kCut && !turns[index].paced && after_previous(index) > 0)
        cut.push_back(&turns[after_previous(index) - 1]);
    }
    turn_packets_ = low_value(cut.size(), [&](std::size_t index) { return cut[index]->packets; });
    turn_bytes_ = low_value(cut.size(), [&](std::size_t index) { return static_cast<double>(cut[index]->bytes); });
    has_cuts_ = cut.size() >= kFewestTests;
  }

  void take(std::size_t index, std::uint32_t id) {
    const Turn& turn = turns_[index];
    if (index > 0 && is_idle(turn.start - turns_[index - 1].end, std::max(turn.largest, turns_[index - 1].largest)))
      busy_since_ = index + 1;
    const std::size_t higher_id = higher_ids_.add(index, id);
    const std::size_t lower_id = lower_ids_.add(index, ~id);
    // The QP was ready while the turns from this one on began.
    const std::size_t from = turn.wait != Wait::kUnknown ? after_previous(index) : first_after_request(index);
    if (from > 0 && from < index) weigh(index, from, higher_id > from, lower_id > from);

    if (is_idle(turn.end - turn.start, turn.bytes)) busy_since_ = index + 1;
    lengths_.add(index, turn.packets);
    repeated_since_ = std::max(repeated_since_, after_previous(index));
    latest_asked_[index] = index > 0 ? std::max(latest_asked_[index - 1], turn.asked) : turn.asked;
  }

 private:
  // One past the QP's previous turn; 0 if that is not among these.
  std::size_t after_previous(std::size_t index) const {
    const std::size_t back = turns_[index].since_previous;
    return back == 0 || back > index ? 0 : index - back + 1;
  }

  // The first turn that began when the sender surely had this one's request; 0 if unknown. At the sender's port the
  // clock tells. Further away a queue may delay the responses, and only the answer to a later request is proof.
  std::size_t first_after_request(std::size_t index) const {
    const wire::Nanoseconds asked = turns_[index].asked;
    if (asked == kNotAsked) return 0;
    const auto candidates = std::views::iota(after_previous(index), index);
    const wire::Nanoseconds taken_up = asked + 2 * (timing_.quickest_read + timing_.tick);
    const auto is_too_early = [&](std::size_t turn) {
      return latest_asked_[turn] <= asked && (timing_.quickest_read > kNearSender || turns_[turn].start <= taken_up);
    };
    return *std::ranges::partition_point(candidates, is_too_early);
  }

  bool is_idle(wire::Nanoseconds time, std::uint64_t bytes) const {
    return static_cast<double>(time - timing_.tick) > kIdle * byte_time_ * static_cast<double>(bytes);
  }

  bool is_longer(const Turn& turn, double factor) const {
    return turn.packets > factor * turn_packets_ && static_cast<double>(turn.bytes) > factor * turn_bytes_;
  }

  void weigh(std::size_t index, std::size_t from, bool passed_by_higher, bool passed_by_lower) {
    const Turn& turn = turns_[index];
    // A port that falls idle had no QP that was ready.
    const bool busy = busy_since_ <= from;
    if (turn.wait == Wait::kStalled || turn.paced) return evidence_.stalls.add(busy ? Vote::kNeither : Vote::kFor);
    evidence_.resource.add(busy ? Vote::kFor : Vote::kNeither);
    evidence_.stalls.add(busy ? Vote::kAgainst : Vote::kNeither);
    if (!busy) return;

    evidence_.low_id_first.add(!passed_by_higher);
    evidence_.high_id_first.add(!passed_by_lower);
    waited_[index] = 1;
    evidence_.any_order.add(turn.wait == Wait::kCut && waited_[from] != 0 ? Vote::kAgainst : Vote::kNeither);
    const bool lapped = repeated_since_ > from;
    const Turn& longest = turns_[lengths_.greatest_since(from)];
    if (turn.wait == Wait::kCut) {
      // A queue of ready QPs that take a turn each is a rotation too.
      const bool unequal = lapped || is_longer(longest, kUnequalTurn);
      evidence_.round_robin.add(unequal                          ? Vote::kAgainst
                                : is_longer(longest, kEqualTurn) ? Vote::kNeither
                                                                 : Vote::kFor);
      evidence_.ready_first.add(unequal ? Vote::kAgainst : Vote::kNeither);
      return;
    }
    const bool hogged =
        has_cuts_ ? is_longer(longest, kUnequalTurn) : longest.several_messages && longest.bytes > kLongestTurn;
    evidence_.round_robin.add(!lapped && !hogged);

    const bool overtaken = latest_asked_[index - 1] > turn.asked;
    evidence_.ready_first.add(has_cuts_ && !lapped ? Vote::kNeither : overtaken ? Vote::kAgainst : Vote::kFor);
  }

  std::span<const Turn> turns_;
  PortTiming timing_;
  Evidence& evidence_;
  double byte_time_ = 0;
  double turn_packets_ = 0;  // No round-robin turn is longer than those that were cut short.
  double turn_bytes_ = 0;
  bool has_cuts_ = false;
  Peaks<std::uint32_t> higher_ids_;
  Peaks<std::uint32_t> lower_ids_;
  Peaks<std::uint32_t> lengths_;
  std::size_t busy_since_ = 0;                   // A wait that begins earlier saw the port idle.
  std::size_t repeated_since_ = 0;               // A wait that begins earlier saw two turns of one QP.
  std::vector<wire::Nanoseconds> latest_asked_;  // Up to each turn.
  std::vector<std::uint8_t> waited_;             // For each turn: its QP was passed over just before.
};

}  // namespace

void weigh_turns(std::span<const Turn> turns, std::span<const std::uint32_t> ids, PortTiming timing,
                 Evidence& evidence) {
  if (turns.empty()) return;
  Weigher weigher(turns, timing, evidence);
  for (std::size_t index = 0; index < turns.size(); ++index) weigher.take(index, ids[index]);
}

Judgements judge_turns(const Evidence& evidence) { return judge(evidence, kWording); }

}  // namespace rocescope::arbitration
