#include "libdecode/flow/matching.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <climits>
#include <utility>

#include "libdecode/flow/pairing.h"
#include "libdecode/wire/aeth.h"

namespace rocescope::flow {
namespace {

constexpr std::size_t kResponsesCompared = 24;
constexpr std::size_t kMostBallots = 8;
constexpr Position kLongestVotingGap = 8;
constexpr std::size_t kMostCandidates = 64;
constexpr std::size_t kMostVoters = 1024;  // More halves than this at one PSN tell nothing apart.
constexpr int kLeastEarlyEvidence = 3;     // Fewer responses may fit another lane by chance.
constexpr int kClearLead = 2;              // One missed frame can tip a contest by one.
// A lossy capture may set many responses against the only candidate, but few against one that has rivals.
constexpr int kAgainstPerSupportAlone = 3;
constexpr int kSupportPerAgainst = 8;
constexpr int kNeighbourhoodBits = 12;
constexpr int kMostPasses = 4;
constexpr Nanoseconds kSlowestReaction = 10 * kMillisecond;  // To a NAK, even in software.

// How one half's responses agree with another's requests.
struct Fit {
  int explained = 0;  // A request that was seen draws exactly this response.
  int possible = 0;   // It lies among the PSNs that were sent.
  int against = 0;

  void add(const Fit& other) {
    explained += other.explained;
    possible += other.possible;
    against += other.against;
  }
};

struct Response {
  wire::Segment segment;
  bool repeated = false;  // An earlier one has the same PSN and syndrome.
};
using Responses = std::vector<Response>;  // The latest first.

// The latest responses that say something about where requests begin or end.
Responses telling_responses(const Half& half) {
  Responses found;
  if (!half.journal || !half.lone_responses) return found;
  found.reserve(kResponsesCompared);
  const auto& segments = half.journal->segments;
  for (auto segment = segments.rbegin(); segment != segments.rend() && found.size() < kResponsesCompared; ++segment) {
    if (!segment->info().is_response() || (segment->info().place == wire::kMiddle && !found.empty())) continue;
    for (Response& later : found)
      later.repeated =
          later.repeated || (later.segment.psn == segment->psn && later.segment.syndrome == segment->syndrome);
    found.push_back({*segment});
  }
  return found;
}

// A requester cannot ignore a NAK: it goes back, or it stops. Empty while it is too early to tell.
std::optional<Fit> fit_of_nak(const wire::Segment& nak, const Lane& lane, Position position) {
  const bool went_back = std::ranges::any_of(lane.episodes().kept(), [&](const Episode& episode) {
    return episode.last_resend.frame > nak.frame && episode.rewound_to <= position && position < episode.horizon;
  });
  if (went_back && !wire::is_fatal_nak(nak.syndrome)) return Fit{2, 0, 0};
  if (lane.last_request_time() > nak.time + kSlowestReaction && lane.last_resent_frame() < nak.frame)
    return Fit{0, 0, 2};
  return std::nullopt;
}

Fit fit_of(const wire::Segment& response, const Lane& lane, bool repeated) {
  constexpr Fit kExplained{1, 0, 0};
  constexpr Fit kPossible{0, 1, 0};
  constexpr Fit kAgainst{0, 0, 1};
  const Position position = lane.position_of(response.psn);
  // The capture may have begun after that request.
  if (position < lane.first() && lane.first() - position < (1 << kNeighbourhoodBits)) return {};
  if (position < lane.first() || position >= lane.sent_bound()) return kAgainst;
  if (!wire::is_ack(response.syndrome) && !repeated) {
    if (const auto reaction = fit_of_nak(response, lane, position)) return *reaction;
  }
  const Message* message = lane.unanswered().find(position);
  if (lane.request_gaps().find(position) != nullptr || message == nullptr) return kPossible;
  if (message->first_frame > response.frame) return kAgainst;

  const wire::OpcodeInfo& info = response.info();
  if (info.operation != wire::Operation::kAck) {
    return message->info().needs_response()
               ? (position == message->first || !info.starts_message() ? kExplained : kPossible)
               : kAgainst;
  }
  if (repeated) {
    // Only a resend draws the same RNR NAK again, while an ACK may be repeated to hand out credits.
    if (!lane.episodes().empty()) return kExplained;
    return wire::is_rnr_nak(response.syndrome) ? kAgainst : Fit{};
  }
  if (!wire::is_ack(response.syndrome)) return kPossible;
  if (!message->complete || lane.facts().acks_inside_messages)
    return position == message->last ? kExplained : kPossible;
  return position == message->last && message->last_frame < response.frame ? kExplained : kAgainst;
}

Fit fit_of(const Responses& responses, const Half& requester) {
  Fit fit;
  if (!requester.sends_requests()) return fit;
  for (const Response& response : responses) fit.add(fit_of(response.segment, *requester.requests, response.repeated));
  return fit;
}

// How often the MSN rises by another number, from one ACK to the next, than this lane sent messages in between.
// Empty if that cannot be counted.
std::optional<int> miscounts(const Responses& responses, const Lane& lane) {
  if (!lane.request_gaps().empty() || !lane.episodes().empty() || lane.facts().most_reads_outstanding > 0)
    return std::nullopt;
  std::optional<int> count;
  const Message* later = nullptr;
  wire::Psn later_msn;
  for (const auto& [ack, repeated] : responses) {
    const Position position = lane.position_of(ack.psn);
    const Message* message = lane.unanswered().find(position);
    if (repeated || !wire::is_ack(ack.syndrome) || message == nullptr || !message->complete ||
        message->last != position)
      continue;
    const int rise = wire::Psn(ack.msn).distance_to(later_msn);
    if (later != nullptr && rise > 0)
      count = count.value_or(0) + (std::cmp_equal(rise, later->number - message->number) ? 0 : 1);
    later = message;
    later_msn = wire::Psn(ack.msn);
  }
  return count;
}

// The PSNs that probably end a message, or begin a READ: an ACK inside a message leaves the MSN as it was. A
// message's end depends on all before it, so a sample spread over them tells nearly as much as all.
std::vector<wire::Psn> ballots_of(const Responses& responses) {
  const bool msn_counts = responses.front().segment.msn != responses.back().segment.msn;
  std::vector<wire::Psn> all;
  for (std::size_t index = 0; index < responses.size(); ++index) {
    const wire::Segment& response = responses[index].segment;
    const bool completes = index + 1 < responses.size() && responses[index + 1].segment.msn != response.msn;
    if (response.info().operation != wire::Operation::kAck ? response.info().starts_message()
                                                           : completes || !msn_counts)
      all.push_back(response.psn);
  }
  if (all.size() <= kMostBallots) return all;
  for (std::size_t ballot = 0; ballot < kMostBallots; ++ballot) all[ballot] = all[ballot * all.size() / kMostBallots];
  all.resize(kMostBallots);
  return all;
}

// One attempt at the halves that are still unpaired.
class Round {
 public:
  Round(const HostPair& hosts, bool last_chance) : hosts_(hosts), last_chance_(last_chance) {
    for (Half* half : hosts.unpaired) {
      if (half->has_left()) continue;
      Responses responses = telling_responses(*half);
      if (!responses.empty()) {
        responder_of_[half] = responders_.size();
        responders_.push_back({half, std::move(responses)});
      }
      if (half->sends_requests()) index(*half);
    }
  }

  std::vector<Match> run() {
    for (Responder& responder : responders_) weigh_candidates(responder);
    // Each pairing takes a candidate away from the others, which may settle their ties.
    for (int pass = 0; pass < kMostPasses && decide(); ++pass) {
    }
    if (last_chance_) pair_the_only_two();
    return std::move(matches_);
  }

 private:
  struct Candidate {
    Half* half;
    Fit fit;
  };
  struct Responder {
    Half* half;
    Responses responses;
    std::vector<Candidate> candidates = {};
    PairedBy evidence = PairedBy::kPsn;
    bool crowded = false;  // Too many candidates to weigh them all.
    bool voted = false;    // Its candidates are a selection.
  };
  using Index = boost::unordered_flat_map<std::uint32_t, std::vector<Half*>>;

  // Index keys carry the direction above the PSN's 24 bits.
  static std::uint32_t key_of(const wire::Address& from, const wire::Address& to, std::uint32_t value) {
    return (from < to ? 1U << 24 : 0U) | value;
  }

  void index(Half& half) {
    const Lane& lane = *half.requests;
    const auto key = [&](std::uint32_t value) { return key_of(half.key.source, half.key.destination, value); };
    const auto messages = lane.unanswered().all();
    const Position oldest = std::max(messages.empty() ? lane.first() : messages.front().first,
                                     lane.sent_bound() - (16 << kNeighbourhoodBits));
    for (Position area = (oldest >> kNeighbourhoodBits) - 1; area <= (lane.sent_bound() >> kNeighbourhoodBits) + 1;
         ++area) {
      nearby_[key(psn_at(area << kNeighbourhoodBits).value())].push_back(&half);
    }
    const auto may_end_at = [&](Position position) {
      ending_[key(psn_at(position).value())].push_back(static_cast<std::uint32_t>(requesters_.size()));
    };
    for (const Message& message : messages) {
      if (message.complete) may_end_at(message.info().needs_response() ? message.first : message.last);
    }
    // A frame that the capture missed must not cost the true partner a vote.
    for (const Gap& gap : lane.request_gaps().all()) {
      for (Position position = std::max(gap.from, gap.to - kLongestVotingGap); position < gap.to; ++position)
        may_end_at(position);
    }
    requesters_.push_back(&half);
    votes_.push_back(0);
  }

  std::vector<Half*> on_same_port(const Half& half) const {
    std::vector<Half*> found;
    const PortGroup* group = hosts_.telling_port(half.port);
    if (group == nullptr) return found;
    for (Half* other : group->members) {
      if (half.may_partner(*other)) found.push_back(other);
    }
    return found;
  }

  bool port_is_a_hash(const Half& half) const {
    return std::ranges::any_of(hosts_.telling_port(half.port)->members,
                               [&](const Half* other) { return half.port_is_hash_with(*other); });
  }

  // Among many halves at similar PSNs: those whose messages end where most of these responses point.
  std::vector<Half*> most_voted(Responder& responder) const {
    const HalfKey& key = responder.half->key;
    std::vector<std::span<const std::uint32_t>> ballots;
    std::uint8_t most = 0;
    std::size_t asked = 0;
    for (const wire::Psn psn : ballots_of(responder.responses)) {
      const auto voters = ending_.find(key_of(key.destination, key.source, psn.value()));
      if (voters != ending_.end() && voters->second.size() > kMostVoters) continue;
      ++asked;
      if (voters == ending_.end()) continue;
      for (const std::uint32_t voter : ballots.emplace_back(voters->second)) most = std::max(most, ++votes_[voter]);
    }
    std::vector<Half*> found;
    for (const auto voters : ballots) {
      for (const std::uint32_t voter : voters) {
        const int votes = std::exchange(votes_[voter], 0);
        if (votes + 1 >= most && votes > 0 && found.size() <= kMostCandidates) found.push_back(requesters_[voter]);
      }
    }
    std::ranges::sort(found, {}, &Half::id);
    // Unless the vote is nearly unanimous, the true partner may be among those that it left out.
    responder.crowded = most < kLeastEarlyEvidence || most + std::size_t{1} < asked || found.size() > kMostCandidates;
    responder.voted = true;
    if (responder.crowded) found.clear();
    return found;
  }

  std::vector<Half*> candidates_for(Responder& responder) const {
    const Half& half = *responder.half;
    std::vector<Half*> found = on_same_port(half);
    if (!found.empty()) {
      std::vector<Half*> hashed = found;
      std::erase_if(hashed, [&](const Half* other) { return !half.port_is_hash_with(*other); });
      responder.evidence = hashed.size() == 1 ? PairedBy::kPortHash : PairedBy::kPortAndPsn;
      // Where other ports are hashes, this half's own partner may be yet to come, or never captured.
      if (hashed.empty() && hosts_.uses_port_hash && (!last_chance_ || port_is_a_hash(half))) return {};
      return hashed.empty() ? found : hashed;
    }
    if (hosts_.telling_port(half.port) != nullptr && hosts_.ports_are_symmetric()) return {};

    const std::uint32_t area = responder.responses.front().segment.psn.value() >> kNeighbourhoodBits
                                                                                      << kNeighbourhoodBits;
    const auto near = nearby_.find(key_of(half.key.destination, half.key.source, area));
    if (near == nearby_.end()) return {};
    found = near->second.size() <= kMostCandidates ? near->second : most_voted(responder);
    std::erase_if(found, [&](const Half* other) { return !half.may_partner(*other) || !on_same_port(*other).empty(); });
    return found;
  }

  void weigh_candidates(Responder& responder) const {
    for (Half* other : candidates_for(responder)) {
      Fit fit = fit_of(responder.responses, *other);
      if (const auto reverse = responder_of_.find(other); reverse != responder_of_.end())
        fit.add(fit_of(responders_[reverse->second].responses, *responder.half));
      // Short messages end wherever long ones do, and so win any vote.
      if (responder.voted && miscounts(responder.responses, *other->requests).value_or(0) > 0) continue;
      responder.candidates.push_back({other, fit});
    }
    rank(responder.candidates);
    if (break_tie_by_msn(responder)) rank(responder.candidates);
  }

  static void rank(std::vector<Candidate>& candidates) {
    std::ranges::stable_sort(candidates, {}, [](const Candidate& candidate) {
      return std::pair(candidate.fit.against, -candidate.fit.explained);
    });
  }

  // ACKs of every second message fit messages of half the size just as well. Devices do get the MSN wrong, so it
  // counts only if it is exactly right for one of those that tie.
  static bool break_tie_by_msn(Responder& responder) {
    std::vector<Candidate>& candidates = responder.candidates;
    if (candidates.size() < 2 || candidates[1].fit.against > candidates[0].fit.against + 1) return false;
    std::vector<std::optional<int>> counts;
    for (const Candidate& candidate : candidates) {
      if (candidate.fit.against > candidates[0].fit.against + 1) break;
      const bool countable = candidate.half->sends_requests();
      counts.push_back(countable ? miscounts(responder.responses, *candidate.half->requests) : std::nullopt);
    }
    if (std::ranges::count(counts, std::optional(0)) == 0) return false;
    for (std::size_t index = 0; index < counts.size(); ++index)
      candidates[index].fit.against += counts[index].value_or(0);
    return true;
  }

  // How far the best candidate leads the next; 0 if it is not good enough to pair at all.
  int lead_of(const Responder& responder) const {
    constexpr int kUnrivalled = 1000;
    if (responder.candidates.empty() || responder.crowded) return 0;
    const Fit& best = responder.candidates.front().fit;
    if (responder.evidence == PairedBy::kPortHash) return kUnrivalled;
    const bool alone = responder.candidates.size() == 1;
    const int support = best.explained + best.possible;
    if (support < (last_chance_ ? 1 : kLeastEarlyEvidence))
      return alone && last_chance_ && responder.evidence == PairedBy::kPortAndPsn ? 1 : 0;
    if (!last_chance_ && (best.explained < kLeastEarlyEvidence || best.against > 0) && hosts_.ports.size() < 2)
      return 0;
    if (alone) return best.against <= kAgainstPerSupportAlone * support ? kUnrivalled : 0;
    return best.against * kSupportPerAgainst > support ? 0 : responder.candidates[1].fit.against - best.against;
  }

  bool decide() {
    // For each requester, the two responders with the best claim on it.
    struct Claims {
      const Responder* best = nullptr;
      int best_score = 0;
      std::optional<int> rival_score;
    };
    boost::unordered_flat_map<const Half*, Claims> claims;
    for (Responder& responder : responders_) {
      if (taken_.contains(responder.half)) responder.candidates.clear();
      std::erase_if(responder.candidates, [&](const Candidate& candidate) { return taken_.contains(candidate.half); });
      for (const Candidate& candidate : responder.candidates) {
        if (candidate.fit.against > responder.candidates.front().fit.against) break;
        Claims& claim = claims[candidate.half];
        const int score = candidate.fit.explained - 2 * candidate.fit.against;
        if (claim.best != nullptr)
          claim.rival_score = std::max(claim.rival_score.value_or(INT_MIN), std::min(score, claim.best_score));
        if (claim.best != nullptr && score <= claim.best_score) continue;
        claim.best = &responder;
        claim.best_score = score;
      }
    }

    const std::size_t before = matches_.size();
    for (const Responder& responder : responders_) {
      const int lead = lead_of(responder);
      if (lead < (last_chance_ ? 1 : kClearLead)) continue;
      Half* requester = responder.candidates.front().half;
      const Claims& claim = claims[requester];
      const bool clear =
          !claim.rival_score || (lead >= kClearLead && claim.best_score >= *claim.rival_score + kClearLead);
      if (claim.best == &responder && clear) add({responder.half, requester, responder.evidence});
    }
    return matches_.size() > before;
  }

  // Responses that fit no request still belong to the only requester there is, if they came after it began.
  void pair_the_only_two() {
    if (hosts_.halves != 2 || !matches_.empty() || hosts_.unpaired.size() != 2) return;
    for (const Responder& responder : responders_) {
      Half* other = hosts_.unpaired[hosts_.unpaired[0] == responder.half ? 1 : 0];
      if (!other->may_partner(*responder.half) || !other->sends_requests()) continue;
      // Otherwise they may be all that a sparse capture has of two connections.
      const wire::Segment& response = responder.responses.front().segment;
      const bool is_related = other->port == responder.half->port ||
                              (response.info().has(wire::kAeth) && response.msn == 0) ||
                              response.syndrome == wire::kNakSequence;
      if (is_related && other->first.frame < responder.half->first.frame)
        add({responder.half, other, PairedBy::kOnlyCandidate});
    }
  }

  void add(const Match& match) {
    if (taken_.contains(match.responder) || taken_.contains(match.requester)) return;
    taken_.insert({match.responder, match.requester});
    matches_.push_back(match);
  }

  const HostPair& hosts_;
  bool last_chance_;
  std::vector<Responder> responders_;
  boost::unordered_flat_map<const Half*, std::size_t> responder_of_;
  Index nearby_;
  std::vector<Half*> requesters_;
  boost::unordered_flat_map<std::uint32_t, std::vector<std::uint32_t>> ending_;  // Indices into requesters_.
  mutable std::vector<std::uint8_t> votes_;  // One for each requester; all 0 between two counts.
  boost::unordered_flat_set<const Half*> taken_;
  std::vector<Match> matches_;
};

}  // namespace

std::vector<Match> match_by_psn(const HostPair& hosts, bool last_chance) { return Round(hosts, last_chance).run(); }

}  // namespace rocescope::flow
