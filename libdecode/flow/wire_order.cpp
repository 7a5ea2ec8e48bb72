#include "libdecode/flow/wire_order.h"

#include <algorithm>

#include "libdecode/wire/aeth.h"

namespace rocescope::flow {
namespace {

using Segments = std::span<const wire::Segment>;

// Keeps the search for a NAK or a transmission cheap.
constexpr std::size_t kLongestSearch = 256;

bool is_nak(const wire::Segment& response) { return response.extensions_captured && !wire::is_ack(response.syndrome); }

// False if the clock was set back: no queue holds one direction's packets that long.
bool sort_by_time(std::vector<wire::Segment>& segments) {
  const auto step_back = std::ranges::adjacent_find(
      segments, [](const auto& before, const auto& after) { return before.time - after.time > kLatestArrival; });
  if (step_back != segments.end()) return false;
  if (!std::ranges::is_sorted(segments, {}, &wire::Segment::time))
    std::ranges::stable_sort(segments, {}, &wire::Segment::time);
  return true;
}

// Among packets that are too close to tell apart, first transmissions come before second ones, and low PSNs first.
void sort_by_psn(std::vector<wire::Segment>& segments, Nanoseconds doubt) {
  std::vector<int> rounds(segments.size());
  for (std::size_t at = 0; at < segments.size(); ++at) {
    const wire::Segment moved = segments[at];
    std::size_t earliest = at;
    while (earliest > 0 && at - earliest < kLongestSearch && moved.time - segments[earliest - 1].time <= doubt)
      --earliest;
    const Segments near = std::span(segments).subspan(earliest, at - earliest);
    const auto round = static_cast<int>(std::ranges::count(near, moved.psn, &wire::Segment::psn));
    std::size_t place = at;
    for (; place > earliest &&
           std::pair(round, 0) < std::pair(rounds[place - 1], moved.psn.distance_to(segments[place - 1].psn));
         --place) {
      segments[place] = segments[place - 1];
      rounds[place] = rounds[place - 1];
    }
    segments[place] = moved;
    rounds[place] = round;
  }
}

// Merges the two directions, each of which is in its own order.
class Merge {
 public:
  Merge(Segments requests, Segments responses, Nanoseconds doubt)
      : requests_(requests), responses_(responses), doubt_(doubt) {}

  std::vector<wire::Segment> run() {
    merged_.reserve(requests_.size() + responses_.size());
    while (!requests_.empty() && !responses_.empty()) {
      const wire::Segment& request = requests_.front();
      const wire::Segment& response = responses_.front();
      const bool stamped_first = std::pair(request.time, request.frame) < std::pair(response.time, response.frame);
      if (stamped_first ? !awaits_nak(request) : awaits_request(response)) {
        take_request();
      } else {
        take_response();
      }
    }
    for (const Segments rest : {requests_, responses_}) merged_.insert(merged_.end(), rest.begin(), rest.end());
    return std::move(merged_);
  }

 private:
  bool goes_back(const wire::Segment& request) const { return latest_ && latest_->distance_to(request.psn) <= 0; }

  // A resend follows the NAK that asked for it.
  bool awaits_nak(const wire::Segment& request) const {
    if (doubt_ == 0 || !goes_back(request) || refused_) return false;
    for (const wire::Segment& response : responses_.first(std::min(responses_.size(), kLongestSearch))) {
      if (response.time - request.time > doubt_) break;
      // An earlier transmission must have drawn it.
      if (is_nak(response))
        return response.psn == request.psn && request.time - latest_time_ <= doubt_ + wait_of(response);
      if (request.psn.at_or_before(response.psn)) break;
    }
    return false;
  }
  static Nanoseconds wait_of(const wire::Segment& nak) {
    return wire::is_rnr_nak(nak.syndrome) ? 2 * wire::rnr_wait(nak.syndrome) + kMillisecond : kLatestArrival;
  }

  // A response follows the transmission that drew it.
  bool awaits_request(const wire::Segment& response) const {
    const wire::Segment& next = requests_.front();
    const Nanoseconds lead = next.time - response.time;
    if (doubt_ == 0 || lead > kLatestArrival) return false;
    const bool is_resent_next = goes_back(next) && next.psn.at_or_before(response.psn);
    // What was sent so far is too old to be answered only now.
    if (is_resent_next && response.time - latest_time_ > std::max(doubt_, kLatestArrival)) return true;
    if (lead > doubt_) return false;
    // A sequence NAK is drawn by a packet after the one that it names.
    const bool reports_gap = response.syndrome == wire::kNakSequence;
    const wire::Psn drawn_by = reports_gap ? response.psn + 1 : response.psn;
    if (!goes_back(next))
      return (!latest_ || !drawn_by.at_or_before(*latest_)) && (reports_gap || next.psn.at_or_before(drawn_by));
    return is_resent_next && refused_ && refused_->at_or_before(response.psn) && !(reports_gap && is_rnr_);
  }

  void take_request() {
    const wire::Segment& request = merged_.emplace_back(requests_.front());
    requests_ = requests_.subspan(1);
    if (goes_back(request)) refused_.reset();
    latest_ = request.psn;
    latest_time_ = request.time;
  }

  void take_response() {
    const wire::Segment& response = merged_.emplace_back(responses_.front());
    responses_ = responses_.subspan(1);
    if (!is_nak(response)) return;
    refused_ = response.psn;
    is_rnr_ = wire::is_rnr_nak(response.syndrome);
  }

  Segments requests_;
  Segments responses_;
  Nanoseconds doubt_;
  std::vector<wire::Segment> merged_;
  std::optional<wire::Psn> latest_;  // Of the requests merged so far.
  Nanoseconds latest_time_ = 0;
  std::optional<wire::Psn> refused_;  // By a NAK that no resend has followed yet.
  bool is_rnr_ = false;
};

}  // namespace

std::vector<wire::Segment> in_wire_order(Segments segments, const Quality& quality) {
  if ((quality.is_ordered() && quality.doubt() == 0) || quality.clock_was_set_back)
    return {segments.begin(), segments.end()};
  std::vector<wire::Segment> requests;
  std::vector<wire::Segment> responses;
  for (const wire::Segment& segment : segments) (segment.info().is_request() ? requests : responses).push_back(segment);
  if (!sort_by_time(requests) || !sort_by_time(responses)) return {segments.begin(), segments.end()};
  if (quality.scrambles()) {
    sort_by_psn(requests, quality.doubt());
    sort_by_psn(responses, quality.doubt());
  }
  return Merge(requests, responses, quality.doubt()).run();
}

}  // namespace rocescope::flow
