// Rules that compare an episode with what the other taps saw.
#include <fmt/core.h>

#include <algorithm>

#include "libdecode/diagnose/crossing.h"
#include "libdecode/diagnose/rules.h"
#include "libdecode/wire/aeth.h"
#include "libdecode/wire/text.h"

namespace rocescope::diagnose {
namespace {

using flow::Episode;
using taps::Absence;
using taps::Field;
using enum Scenario;
using enum Confidence;

// An episode begins when its loss is noticed; the loss itself is up to a queue's delay earlier.
constexpr Nanoseconds kLeadTime = 100 * wire::kMillisecond;
// Without IPv4 identifications, a lost answer may be taken for its repetition, which comes just after the episode.
constexpr Nanoseconds kTrailTime = wire::kMillisecond;

// The packets of one kind that got lost in an episode.
struct Losses {
  std::uint32_t times = 0;
  const Absence* first = nullptr;
  const Absence* last = nullptr;
  taps::Hop hop;

  explicit operator bool() const { return times > 0; }
};

class Comparison {
 public:
  Comparison(const Case& c, const Episode& episode)
      : crossing_(*c.crossing),
        run_(crossing_.run),
        episode_(episode),
        back_(crossing_.route.rbegin(), crossing_.route.rend()),
        began_(run_.matcher.common_time(crossing_.tap, episode.began)),
        over_(episode.answered || episode.moved_on),
        ended_(over_ ? run_.matcher.common_time(crossing_.tap, episode.ended) : INT64_MAX) {}

  void refine_stall(Judgement& judgement) const;
  void refine_refusal(Judgement& judgement) const;

 private:
  bool during(Nanoseconds time) const { return time >= began_ - kLeadTime && time - kTrailTime <= ended_; }
  wire::Psn stuck() const { return flow::psn_at(episode_.stuck); }

  template <typename Wanted>
  Losses losses(bool requests, Wanted wanted) const {
    Losses found;
    const taps::Transit* transit = requests ? crossing_.requests : crossing_.responses;
    if (transit == nullptr) return found;
    for (const Absence& absence : transit->absences) {
      const auto hop = taps::hop_where_lost(requests ? crossing_.route : back_, absence.seen_at);
      const bool led_to_episode = absence.is_request() == requests && during(absence.time) && wanted(absence);
      if (!hop || !led_to_episode || !run_.taps[hop->to].witness.shows_loss(absence.time, /*had_consequence=*/true))
        continue;
      if (found.times++ == 0) found.first = &absence;
      found.last = &absence;
      found.hop = *hop;
    }
    return found;
  }
  // Whether any of them lies at or after the stuck PSN, among those that were outstanding.
  bool is_outstanding(const Absence& absence) const {
    return stuck().distance_to(absence.first + (absence.count - 1)) >= 0 &&
           absence.first.distance_to(flow::psn_at(episode_.horizon)) > 0;
  }

  const Episode* far_episode() const;
  const taps::Change* change_of_request(std::string& text) const;
  Confidence sureness(const Losses& lost) const;
  void blame_requests(const Losses& lost, const Losses& answers, Judgement& judgement) const;
  void blame_answers(const Losses& lost, Judgement& judgement) const;
  void blame_naks(const Losses& lost, const Episode& far, Judgement& judgement) const;
  bool blame_reordering(Judgement& judgement) const;
  void blame_ends(Judgement& judgement) const;

  const Crossing& crossing_;
  const Run& run_;
  const Episode& episode_;
  taps::Route back_;
  Nanoseconds began_;
  bool over_;
  Nanoseconds ended_;
};

const Episode* Comparison::far_episode() const {
  if (crossing_.far == nullptr) return nullptr;
  const Episode* found = nullptr;
  for (const Episode& far : crossing_.far->lane.episodes().kept()) {
    const std::int32_t ahead = stuck().distance_to(flow::psn_at(far.stuck));
    if (ahead == 0) return &far;
    if (ahead > 0 && ahead < episode_.horizon - episode_.stuck && !over_) found = &far;
  }
  return found;
}

const taps::Change* Comparison::change_of_request(std::string& text) const {
  if (crossing_.requests == nullptr) return nullptr;
  for (const taps::Change& change : crossing_.requests->changes) {
    const auto where = taps::hop_where_changed(crossing_.route, change);
    const bool concerned = change.psn == stuck() ||
                           (episode_.message && change.psn == flow::psn_at(episode_.message->first)) ||
                           (change.field == Field::kPsn && change.values[1] == stuck().value());
    if (!where || !concerned || !change.is_request || change.field == Field::kDscp || !during(change.time)) continue;
    const auto& [hop, before] = *where;
    if (change.field == Field::kContent && change.values.at(before) == 0) {
      text = fmt::format("It left intact and has a bad ICRC in {}: it was damaged {}.",
                         run_.text(change.sightings.at(1 - before)), run_.text(hop));
    } else if (change.field != Field::kContent) {
      text = fmt::format("Its {} changed from {:#x} to {:#x} {} ({}).", name_of(change.field), change.values.at(before),
                         change.values.at(1 - before), run_.text(hop), run_.text(change.sightings.at(1 - before)));
    } else {
      continue;
    }
    return &change;
  }
  return nullptr;
}

// A packet that a tap lacks was lost only if that tap was running and does not drop packets itself.
Confidence Comparison::sureness(const Losses& lost) const {
  const taps::Transit& transit = lost.last->is_request() ? *crossing_.requests : *crossing_.responses;
  return transit.halves[lost.hop.to] != nullptr && run_.covers(lost.hop.to, lost.last->time) &&
                 !run_.taps[lost.hop.to].witness.drops_packets
             ? kCertain
             : kLikely;
}

void Comparison::blame_requests(const Losses& lost, const Losses& answers, Judgement& judgement) const {
  const Episode* far = far_episode();
  const bool hole = !over_ && far != nullptr && far->attempts_without >= 2 && far->attempts_with == 0;
  std::string because = fmt::format(
      "{} was lost {} {}{}.", lost.first->holds(stuck()) ? "It" : fmt::format("PSN {}", lost.first->first.value()),
      run_.text(lost.hop), times_text(lost.times), hole ? ", while later PSNs arrived" : "");
  if (!run_.covers(lost.hop.to, lost.first->time) || (!over_ && !run_.covers(lost.hop.to, lost.last->time))) {
    because += fmt::format(" That assumes that {} was capturing: it holds nothing from that time.{}",
                           run_.taps[lost.hop.to].name,
                           answers || hole ? "" : " If it was not, the answers may be what was lost (S3).");
  }
  judgement.conclude({hole ? kPsnHole : kRequestLoss}, sureness(lost), because);
  if (answers && !hole) {
    judgement.conclude({kRequestLoss, kResponseLoss}, kLikely,
                       sentences({because, "So were answers on their way back."}));
  } else if (!over_ && !hole && far != nullptr && far->attempts_without > 0) {
    judgement.confidence = kLikely;
    judgement.candidates.push_back(kPsnHole);
  }
  judgement.fate = Fate::kRequestLost;
  judgement.lost_length = lost.first->length;
  if (!hole)
    judgement.next_step =
        fmt::format("Look for drops {}: the switches' discard counters, the links and their error counters, and ACLs.",
                    run_.text(lost.hop));
}

void Comparison::blame_answers(const Losses& lost, Judgement& judgement) const {
  const std::string because = fmt::format("The request arrived and was answered ({}); the answer was lost {}{}.",
                                          run_.text(lost.first->sighting), run_.text(lost.hop),
                                          lost.times > 1 && episode_.resends > 1 ? ", repeatedly" : "");
  const Episode* far = far_episode();
  if (!over_ && episode_.awaits_response && far != nullptr && far->unanswered_resends >= 2) {
    judgement.conclude({kReadDuplicate, kResponseLoss}, kLikely,
                       because +
                           " The resends arrive and draw nothing: the responder has forgotten the request, as it does "
                           "when more are outstanding than its max_dest_rd_atomic.");
    return;
  }
  judgement.conclude({kResponseLoss}, sureness(lost), because);
  judgement.fate = Fate::kAnswerLost;
  judgement.lost_length = lost.first->length;
  judgement.next_step = fmt::format(
      "Look for drops on the return path, {}: its route, its traffic class, and the switches' discard counters.",
      run_.text(lost.hop));
}

void Comparison::blame_naks(const Losses& lost, const Episode& far, Judgement& judgement) const {
  const std::string where =
      fmt::format("{} of its NAKs {} lost {} (the first is {}).", lost.times, lost.times == 1 ? "was" : "were",
                  run_.text(lost.hop), run_.text(lost.first->sighting));
  judgement.fate = Fate::kAnswerLost;
  if (far.fatal_syndrome == 0) {
    judgement.conclude(
        {kRnrOrNakLoss}, kCertain,
        sentences(
            {episode_.rnr_naks == 0 ? "The request arrived, and the responder had no receive posted." : "", where}));
    judgement.next_step =
        sentences({info_of(kRnrOrNakLoss).fix, fmt::format("Also look for drops {}.", run_.text(lost.hop))});
    return;
  }
  Episode refused = far;
  refused.timeouts = 0;
  const Judgement refusal = judge_refusal(*crossing_.far, refused);
  judgement.conclude({kRnrOrNakLoss}, kLikely, sentences({refusal.observation, where, refusal.reasoning}));
  judgement.candidates.insert(judgement.candidates.end(), refusal.candidates.begin(), refusal.candidates.end());
  judgement.next_step =
      refusal.candidates.empty() ? refusal.next_step : std::string(info_of(refusal.candidates.front()).fix);
}

bool Comparison::blame_reordering(Judgement& judgement) const {
  if (crossing_.requests == nullptr || episode_.sequence_naks == 0) return false;
  const auto overtaking = std::ranges::find_if(crossing_.requests->overtakings,
                                               [&](const taps::Overtaking& each) { return during(each.time); });
  if (overtaking == crossing_.requests->overtakings.end()) return false;
  const auto [first, second] = taps::in_route_order(crossing_.route, *overtaking);
  judgement.candidates.clear();
  judgement.name_cause(
      "reordering", kLikely,
      fmt::format("Nothing was lost: packets changed their order {} (see {}), and go-back-N treats that as loss.",
                  run_.text(taps::Hop{first.tap, second.tap}), run_.text(second)));
  return true;
}

// Nothing was lost between the taps.
void Comparison::blame_ends(Judgement& judgement) const {
  const std::size_t last = crossing_.route.back();
  if (crossing_.far == nullptr || !run_.covers(last, began_) || episode_.attempts_with == 0 ||
      episode_.ignored_answers > 0 || episode_.response_lost)
    return;
  const Episode* far = far_episode();
  if (far == nullptr || far->attempts_with == 0 || far->ignored_answers > 0) return;
  const bool silent = episode_.sequence_naks == 0;
  judgement.conclude(
      {kRequestLoss}, kLikely,
      fmt::format("It passed {}{}, so it was lost after that tap or the responder discarded it.", run_.taps[last].name,
                  silent && !over_ ? " each time and drew no answer there" : " too"));
  if (!silent && !over_) judgement.candidates.insert(judgement.candidates.begin(), kPsnHole);
  judgement.fate = Fate::kRequestIgnored;
  judgement.next_step =
      "Read the responder's log and its NIC's discard counters. Check that its QP exists, is in RTR or RTS, and has "
      "this QP number and P_Key.";
}

void Comparison::refine_stall(Judgement& judgement) const {
  if (judgement.cause == "psn_reused" || judgement.cause == "start_psn_mismatch") return;
  const Losses stuck_lost = losses(true, [&](const Absence& absence) { return absence.holds(stuck()); });
  const Losses naks_lost =
      losses(false, [&](const Absence& absence) { return !wire::is_ack(absence.syndrome) && is_outstanding(absence); });
  const Losses answers_lost = losses(false, [&](const Absence& absence) {
    return wire::is_ack(absence.syndrome) &&
           (episode_.awaits_response ? absence.holds(stuck()) : is_outstanding(absence));
  });
  const Episode* far = far_episode();
  if (naks_lost && far != nullptr && (far->rnr_naks > 0 || far->fatal_syndrome != 0) && (over_ || stuck_lost.times < 2))
    return blame_naks(naks_lost, *far, judgement);
  if (episode_.rnr_naks > 0 && judgement.confidence == kCertain) return;

  std::string changed;
  if (const taps::Change* change = change_of_request(changed)) {
    judgement.candidates = {kRequestLoss};
    judgement.name_cause(change->field == Field::kContent ? "bad_icrc" : "packet_altered", kLikely, changed);
  } else if (stuck_lost && stuck_lost.times >= std::min(answers_lost.times, episode_.resends)) {
    blame_requests(stuck_lost, answers_lost, judgement);
  } else if (answers_lost) {
    blame_answers(answers_lost, judgement);
  } else if (const Losses later = losses(true, [&](const Absence& absence) { return is_outstanding(absence); });
             later && (later.first->sent_again || !over_)) {
    if (!blame_reordering(judgement)) blame_requests(later, {}, judgement);
  } else if (!blame_reordering(judgement)) {
    blame_ends(judgement);
  }
  if (naks_lost && judgement.fate == Fate::kRequestLost && episode_.sequence_naks == 0 && episode_.timeouts > 0) {
    judgement.reasoning +=
        fmt::format(" The NAK that reported it was lost too, {}, which cost a timeout.", run_.text(naks_lost.hop));
    judgement.next_step = sentences({judgement.next_step, "Check the return path too."});
    if (over_ && judgement.candidates.size() == 1)
      judgement.conclude({kRequestLoss, kRnrOrNakLoss}, kLikely, judgement.reasoning);
  }
}

void Comparison::refine_refusal(Judgement& judgement) const {
  const Episode* far = far_episode();
  if (far == nullptr || far->fatal_syndrome == 0 || !far->message) return;
  // What counts is the request as it arrived. Frames are numbered by this tap, so they stay.
  Case arrived = *crossing_.far;
  arrived.seen_at_responder = true;
  Judgement better = judge_refusal(arrived, *far);
  better.observation = judgement.observation;
  better.frames = judgement.frames;
  std::string changed;
  if (const taps::Change* change = change_of_request(changed)) {
    if (better.cause == "misaligned_atomic") {
      better.reasoning = sentences({changed, better.reasoning});
    } else {
      better.candidates = {change->field == Field::kRkey || change->field == Field::kImmediate ? kRkey : kRange};
      better.name_cause("packet_altered", kCertain, changed);
    }
  }
  judgement = std::move(better);
}

}  // namespace

void compare_taps(const Case& c, const Episode& episode, Judgement& judgement) {
  if (c.crossing->route.size() < 2) {
    judgement.reasoning = sentences(
        {judgement.reasoning, c.lane.was_answered()
                                  ? "No other tap holds both directions of this connection, so none can be compared."
                                  : "No other tap saw a packet between these two addresses; if one lies on their "
                                    "path, the requests never reached it."});
    return;
  }
  const Comparison comparison(c, episode);
  if (episode.fatal_syndrome != 0) {
    comparison.refine_refusal(judgement);
  } else {
    comparison.refine_stall(judgement);
  }
}

bool recovered_after_this_tap(const Case& c, const Episode& episode) {
  const Crossing& crossing = *c.crossing;
  if (crossing.far == nullptr || crossing.route.back() == crossing.tap) return false;
  const flow::Lane& far = crossing.far->lane;
  const taps::Matcher& clocks = crossing.run.matcher;
  const Nanoseconds stopped = clocks.common_time(crossing.tap, c.setting.tracker.census().last_time);
  const Episode* latest = far.episodes().latest();
  const bool still_stuck =
      latest != nullptr && !latest->moved_on && (!latest->answered || latest->ignored_answers >= 2);
  return !still_stuck && far.position_of(flow::psn_at(episode.stuck)) < far.acked() &&
         crossing.run.is_linked(crossing.tap) &&
         clocks.common_time(crossing.route.back(), far.last_request_time()) > stopped + episode.shortest_wait / 2;
}

std::optional<std::pair<Judgement, Outcome>> judge_vanished_tail(const Case& c) {
  const Crossing& crossing = *c.crossing;
  if (c.lane.unanswered().empty() || crossing.requests == nullptr) return std::nullopt;
  const bool no_retries = c.requester_settings.retry_cnt == 0U;
  for (const Absence& absence : crossing.requests->absences) {
    const auto hop = taps::hop_where_lost(crossing.route, absence.seen_at);
    if (!hop || !absence.is_request() || c.lane.position_of(absence.first) < c.lane.acked() ||
        absence.sighting.tap != crossing.tap)
      continue;
    // Two captures that end together lose their last packets the same way.
    const bool was_listening = crossing.run.covers(hop->to, absence.time + kLeadTime) &&
                               crossing.run.covers(crossing.tap, absence.time + kLeadTime);
    if (!crossing.run.taps[hop->to].witness.shows_loss(absence.time, /*had_consequence=*/false) ||
        !(was_listening || no_retries))
      continue;
    Judgement judgement{.observation = fmt::format(
                            "The requests from PSN {} on were lost {}, and were neither answered nor sent again.",
                            absence.first.value(), crossing.run.text(*hop)),
                        .frames = {absence.sighting.frame}};
    judgement.conclude({kRequestLoss}, kLikely, no_retries ? "With retry_cnt 0, the first timeout is fatal." : "");
    judgement.next_step = fmt::format("Look for drops {}. Give the QP a retry_cnt of 7, so that one loss is not fatal.",
                                      crossing.run.text(*hop));
    if (no_retries) return std::pair(judgement, Outcome{State::kFailed, wire::WcStatus::kRetryExcErr});
    return std::pair(judgement, Outcome{State::kInconclusive, std::nullopt, StatusBasis::kInferred,
                                        "The capture ends before the timeout, or retry_cnt is 0 and the QP failed."});
  }
  return std::nullopt;
}

}  // namespace rocescope::diagnose
