#include "libdecode/flow/pairing.h"

#include <algorithm>
#include <utility>

#include "libdecode/wire/source_port.h"

namespace rocescope::flow {
namespace {

// Entries that all unpaired halves may hold together, and the bounds on one half's share.
constexpr std::size_t kBudget = 1 << 19;
constexpr std::size_t kLeastAllowance = 8;
constexpr std::size_t kMostAllowance = 1024;

constexpr std::size_t kLeastHindsight = 32;
constexpr std::size_t kMostHindsight = 4096;
constexpr std::uint32_t kSmallGroup = 8;
constexpr std::uint32_t kLargestGroup = 64;
constexpr std::size_t kResponsesBeforeRound = 4;
constexpr std::size_t kLongestBackoff = 8;
constexpr std::size_t kLongestBackoffWithMatches = 3;
constexpr std::size_t kNewestChecked = 64;
constexpr Nanoseconds kLongSilence = 10 * kSecond;
constexpr Position kSimilarPsn = 4096;

std::size_t direction_of(const Half& half) { return half.key.source < half.key.destination ? 0 : 1; }

bool has_left(const Half* half) { return half->partner != nullptr || half->retired; }

bool could_partner(const Half& half, const Half& other) {
  return &other != &half && other.partner == nullptr && !other.retired && other.key.source == half.key.destination &&
         other.service == half.service;
}

bool holds(const Half& requester, const wire::Segment& response) {
  if (!requester.sends_requests()) return false;
  const Position position = requester.requests->position_of(response.psn);
  return position >= requester.requests->first() && position < requester.requests->sent_bound();
}

// A lane as it stood before its half's journal began.
const Lane* before_journal(const Half& half, bool requests) {
  if (!half.journal) return requests ? half.requests.get() : half.lone_responses.get();
  const Boxed<Lane>& saved = requests ? half.journal->requests : half.journal->responses;
  return saved ? &*saved : nullptr;
}

// The lane of one half's requests, from where the journals begin.
Hindsight journaled_lane(const Half& requester, const Half& responder) {
  const Lane* requests = before_journal(requester, true);
  const Lane* responses = before_journal(responder, false);
  Boxed<Lane> start;
  if (responses != nullptr) (requests != nullptr ? start.emplace(*requests) : start.emplace()).absorb(*responses);
  Hindsight lane(start ? &*start : requests);
  const auto segments_of = [](const Half& half) {
    return half.journal ? std::span(half.journal->segments) : std::span<wire::Segment>();
  };
  std::span<const wire::Segment> sent = segments_of(requester);
  std::span<const wire::Segment> returned = segments_of(responder);
  while (!sent.empty() || !returned.empty()) {
    const bool is_sent = returned.empty() || (!sent.empty() && sent.front().frame < returned.front().frame);
    std::span<const wire::Segment>& rest = is_sent ? sent : returned;
    if (rest.front().info().is_request() == is_sent) lane.add(rest.front());
    rest = rest.subspan(1);
  }
  return lane;
}

}  // namespace

std::string_view name_of(PairedBy evidence) {
  constexpr std::array<std::string_view, 8> kNames{
      "none", "context", "cm", "deth", "source_port_hash", "source_port_and_psn", "psn", "only_candidate"};
  return kNames.at(static_cast<std::size_t>(evidence));
}

const PortGroup* HostPair::telling_port(std::uint16_t port) const {
  const auto group = ports.find(port);
  if (port == 0 || group == ports.end()) return nullptr;
  const std::uint32_t sharing = group->second.halves;
  if (sharing != group->second.members.size()) return nullptr;
  // With very many connections, 14 bits of port collide although each has its own.
  return sharing <= kSmallGroup || (sharing <= kLargestGroup && sharing * std::size_t{16} <= halves) ? &group->second
                                                                                                     : nullptr;
}

void Pairing::count_unpaired(const Half& half, int change) {
  half.hosts->unpaired_by_direction[direction_of(half)] += static_cast<std::size_t>(change);
  unpaired_ += static_cast<std::size_t>(change);
  allowance_ = std::clamp(kBudget / std::max<std::size_t>(unpaired_, 1), kLeastAllowance, kMostAllowance);
}

void Pairing::add(Half& half) {
  HostPair& hosts = host_pairs_[std::minmax(half.key.source, half.key.destination)];
  half.hosts = &hosts;
  ++hosts.halves;
  const std::size_t waiting = hosts.unpaired_by_direction[0] + hosts.unpaired_by_direction[1];
  if (hosts.unpaired.size() > 2 * waiting + kSmallGroup) {
    std::erase_if(hosts.unpaired, has_left);
  }
  hosts.unpaired.push_back(&half);
  count_unpaired(half, 1);
  if (half.port == 0) return;

  PortGroup& group = hosts.ports[half.port];
  if (group.members.size() == group.halves++ && group.halves <= kLargestGroup) {
    group.members.push_back(&half);
  } else {
    group.members.clear();
  }
  ports_differ_ = ports_differ_ || hosts.ports.size() > 2;
  if (group.halves != 2) return;
  if (Half* partner = proven_by_port(half, nullptr)) join(half, *partner, PairedBy::kPortHash);
}

void Pairing::retire(Half& half) {
  half.retired = true;
  release_packets(half);
  if (half.hosts == nullptr) return;
  if (half.partner == nullptr) count_unpaired(half, -1);
  const auto group = half.hosts->ports.find(half.port);
  if (group == half.hosts->ports.end()) return;
  auto& members = group->second.members;
  members.erase(std::remove(members.begin(), members.end(), &half), members.end());
  --group->second.halves;
}

void Pairing::forget(std::span<Half* const> retired) {
  for (const Half* half : retired) {
    if (half->hosts != nullptr) --half->hosts->halves;
  }
  std::erase_if(host_pairs_, [](const auto& entry) { return entry.second.halves == 0; });
  for (auto& [addresses, hosts] : host_pairs_) {
    std::erase_if(hosts.unpaired, has_left);
    erase_if(hosts.ports, [](const auto& entry) { return entry.second.halves == 0; });
  }
}

// The one half on the same port that the port's hash, or else this response's PSN, singles out.
Half* Pairing::proven_by_port(Half& half, const wire::Segment* response) {
  const PortGroup* group = half.hosts->telling_port(half.port);
  if (group == nullptr) return nullptr;
  Half* hashed = nullptr;
  for (Half* other : group->members) {
    if (wire::source_port_for(half.key.dest_qp, other->key.dest_qp) != half.port || !could_partner(half, *other))
      continue;
    if (hashed != nullptr) return nullptr;
    hashed = other;
  }
  if (hashed != nullptr) return response == nullptr || holds(*hashed, *response) ? hashed : nullptr;
  // A port that is not known to vary may be a constant, and the true partner may not have shown itself yet.
  if (response == nullptr || !ports_differ_ || half.hosts->uses_port_hash) return nullptr;
  Half* holder = nullptr;
  int rivals = 0;
  for (Half* other : group->members) {
    if (!could_partner(half, *other) || !other->sends_requests()) continue;
    const Lane& lane = *other->requests;
    if (holds(*other, *response)) holder = other;
    // The capture may have missed the very request that a half at a similar PSN sent.
    if (holder == other || std::abs(lane.position_of(response->psn) - lane.sent_bound()) < kSimilarPsn) ++rivals;
  }
  if (rivals != 1 || holder == nullptr) return nullptr;
  // Two hashed connections can collide on one port, and look like this before any other has been paired.
  return ++unhashed_offers_ > kSmallGroup ? holder : nullptr;
}

void Pairing::before_packet(Half& half, const wire::Segment& segment) {
  HostPair& hosts = *half.hosts;
  if (segment.info().is_response()) {
    if (hosts.unpaired_by_direction[1 - direction_of(half)] == 0 && half.key.source != half.key.destination &&
        !hosts.journaling) {
      if (keeps_all_ || half.journal) journal(half, segment);
      return;
    }
    if (Half* partner = proven_by_port(half, &segment)) {
      const bool hashed = wire::source_port_for(half.key.dest_qp, partner->key.dest_qp) == half.port;
      join(half, *partner, hashed ? PairedBy::kPortHash : PairedBy::kPortAndPsn);
      return;
    }
    if (!hosts.journaling) hosts.responses_until_round = kResponsesBeforeRound;
    hosts.journaling = true;
    if (const PortGroup* group = hosts.telling_port(half.port)) {
      for (Half* member : group->members) member->on_contested_port = true;
    } else {
      hosts.journals_every_port = true;
    }
  }
  const bool may_be_compared =
      hosts.journaling && (half.on_contested_port || hosts.journals_every_port || !hosts.ports_are_symmetric());
  // A journal that has begun must have no holes.
  if (may_be_compared || keeps_all_ ? half.is_reliable() : half.journal != nullptr) journal(half, segment);
}

void Pairing::journal(Half& half, const wire::Segment& segment) const {
  if (!half.journal || half.journal->segments.size() >= 2 * allowance_) {
    if (!half.journal) half.journal = std::make_unique<Journal>();
    half.journal->segments.clear();
    if (half.requests) half.journal->requests = *half.requests;
    if (half.lone_responses) half.journal->responses = *half.lone_responses;
  }
  half.journal->segments.push_back(segment);
}

void Pairing::after_packet(Half& half, const wire::Segment& segment, const Annotation& annotation) {
  HostPair& hosts = *half.hosts;
  if ((annotation.marks & (kNak | kRnr | kRetransmission)) != 0) hosts.last_unpaired_trouble = segment.frame;
  const bool telling = segment.info().is_response() && segment.info().ends_message();
  if (hosts.journaling && telling && --hosts.responses_until_round == 0) run_round(hosts);
}

void Pairing::run_round(HostPair& hosts) {
  const std::vector<Match> matches = match_by_psn(hosts, false);
  for (const Match& match : matches) join(*match.responder, *match.requester, match.evidence);
  // A round costs in proportion to the halves that wait, and ties do not deserve many.
  const std::size_t waiting = hosts.unpaired_by_direction[0] + hosts.unpaired_by_direction[1];
  const bool paid = !matches.empty() && (waiting <= kLargestGroup || matches.size() * 2 >= waiting);
  const std::size_t longest = matches.empty() ? kLongestBackoff : kLongestBackoffWithMatches;
  hosts.fruitless_rounds = paid ? 0 : std::min(hosts.fruitless_rounds + 1, longest);
  hosts.responses_until_round = std::max(kResponsesBeforeRound, waiting) << hosts.fruitless_rounds;
}

void Pairing::settle(Half& half, Nanoseconds now) {
  HostPair& hosts = *half.hosts;
  if (!hosts.journaling || now - half.last_time < kLongSilence || now - hosts.last_settled < kLongSilence) return;
  hosts.last_settled = now;
  for (const Match& match : match_by_psn(hosts, true)) {
    const bool silent = now - std::max(match.responder->last_time, match.requester->last_time) >= kLongSilence;
    if (silent) join(*match.responder, *match.requester, match.evidence);
  }
}

void Pairing::join(Half& a, Half& b, PairedBy evidence) {
  for (auto [half, other] : {std::pair(&a, &b), std::pair(&b, &a)}) {
    half->timeout = parties(*half, *other).timeout;
    half->keeps_packets = keeps_all_ && half->is_reliable();
    if (half->keeps_packets) half->hindsight = std::make_unique<Hindsight>(journaled_lane(*half, *other));
  }
  if (a.lone_responses || b.lone_responses) {
    JoinedLanes lanes = replay(a, b);
    a.requests = std::move(lanes.of_first);
    b.requests = std::move(lanes.of_second);
  }
  for (auto [half, other] : {std::pair(&a, &b), std::pair(&b, &a)}) {
    if (half->hosts != nullptr) count_unpaired(*half, -1);
    half->partner = other;
    half->paired_by = evidence;
    half->responses = other->requests.get();
    half->lone_responses.reset();
    half->journal.reset();
  }
  if (a.hosts == nullptr) return;
  HostPair& hosts = *a.hosts;
  hosts.uses_port_hash = hosts.uses_port_hash || evidence == PairedBy::kPortHash;
  if (a.port != 0 && b.port != 0) ++(a.port == b.port ? hosts.symmetric_pairs : hosts.asymmetric_pairs);
  if (hosts.unpaired_by_direction[0] + hosts.unpaired_by_direction[1] == 0)
    hosts.journaling = hosts.journals_every_port = false;
}

Hindsight::Parties Pairing::parties(const Half& requester, const Half& responder) const {
  std::optional<std::uint32_t> timeout;
  if (context_ != nullptr) {
    const site::QueuePair* stated = context_->queue_pair({requester.key.source, responder.key.dest_qp});
    timeout = stated != nullptr && stated->settings.timeout ? stated->settings.timeout : context_->defaults.timeout;
  }
  return {requester.id, responder.id, static_cast<std::uint8_t>(timeout.value_or(0)), observer_, &quality_};
}

JoinedLanes Pairing::replay(const Half& a, const Half& b) const {
  return {journaled_lane(a, b).replay(parties(a, b)), journaled_lane(b, a).replay(parties(b, a))};
}

void Pairing::keep_packet(Half& requester, const wire::Segment& segment, std::size_t halves) {
  const Lane* lane = requester.requests.get();
  const std::size_t most = std::clamp(kBudget / halves, kLeastHindsight, kMostHindsight);
  if (requester.hindsight && requester.hindsight->size() >= most) {
    if (keeps_all_ || requester.hindsight->holds_trouble(*lane)) {
      requester.hindsight->settle_older(parties(requester, *requester.partner), *requester.requests);
    } else {
      release_packets(requester);
    }
  }
  if (!requester.hindsight) {
    if (!keeps_all_ && (lane == nullptr || !lane->foreshadows_trouble(segment, quality_))) return;
    requester.hindsight = std::make_unique<Hindsight>(lane);
    requester.keeps_packets = requester.partner->keeps_packets = true;
  }
  requester.hindsight->add(segment);
}

std::unique_ptr<Lane> Pairing::corrected_lane(const Half& requester) const {
  if (!requester.hindsight || !requester.hindsight->changes_order(quality_)) return nullptr;
  return requester.hindsight->replay(parties(requester, *requester.partner));
}

void Pairing::release_packets(Half& half) {
  if (const std::unique_ptr<Lane> lane = corrected_lane(half)) *half.requests = std::move(*lane);
  half.hindsight.reset();
  if (half.partner != nullptr && !half.partner->hindsight) half.keeps_packets = half.partner->keeps_packets = false;
  if (half.retired || (half.hosts != nullptr && !half.hosts->journaling)) half.journal.reset();
}

bool Pairing::answers_newer_half(const Half& half, const wire::Segment& response) {
  if (half.hosts == nullptr) return false;
  const auto newest = std::span(half.hosts->unpaired).last(std::min(half.hosts->unpaired.size(), kNewestChecked));
  return std::ranges::any_of(newest, [&](const Half* other) {
    return could_partner(half, *other) && other->first.time >= half.last_time && holds(*other, response);
  });
}

std::vector<Match> Pairing::last_chance_matches() const {
  std::vector<Match> matches;
  for (const auto& [addresses, hosts] : host_pairs_) {
    if (hosts.journaling) std::ranges::copy(match_by_psn(hosts, true), std::back_inserter(matches));
  }
  return matches;
}

}  // namespace rocescope::flow
