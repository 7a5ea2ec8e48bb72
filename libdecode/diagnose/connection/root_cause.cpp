// From a loss to its cause, by the clues around the flow.
#include <fmt/core.h>

#include "libdecode/base/text.h"
#include "libdecode/diagnose/connection/rules.h"
#include "libdecode/diagnose/connection/timer.h"
#include "libdecode/diagnose/taps/crossing.h"

namespace rocescope::diagnose {
namespace {

using flow::Episode;
using Bounced = flow::Surroundings::Bounced;

// Every Ethernet path carries this much, so only a longer packet is suspect by its size alone.
constexpr std::uint32_t kUsualEthernetMtu = 1500;
constexpr std::uint32_t kLongestHeaders = 100;
// A pause can hold one class or path up for so long, until a watchdog ends it.
constexpr Nanoseconds kLongestPause = 500 * kMillisecond;

void add_cause(Judgement& judgement, Cause name, const std::string& because) {
  judgement.name_cause(name, judgement.confidence, sentences({judgement.reasoning, because}));
}

const Bounced* icmp_error(const Case& c, bool forward) {
  const auto& bounced = c.setting.tracker.surroundings().bounced;
  const auto found = bounced.find(forward ? std::pair(c.requester.host, c.responder.host)
                                          : std::pair(c.responder.host, c.requester.host));
  return found == bounced.end() ? nullptr : &found->second;
}

// A frame in which another QP between the two hosts got through, though this one was stuck; 0 if there is none.
FrameNumber others_worked_meanwhile(const Case& c, const Episode& episode) {
  const FrameNumber latest =
      std::max(c.forward().last_answer(episode.last_resend.frame), c.backward().last_answer(episode.last_resend.frame));
  return episode.first_resend && latest > episode.first_resend.frame ? latest : 0;
}

bool find_bad_icrc(const Case& c, const Episode& episode, Judgement& judgement) {
  const bool requests = episode.damaged_frame != 0 && !c.setting.neighbours.icrcs_are_rewritten(c.requester.host) &&
                        episode.rnr_naks == 0 && episode.ignored_answers == 0;
  const flow::Half* half = requests ? c.requests : c.responses;
  if ((!requests && !c.answers_are_damaged(episode)) || half == nullptr || !half->extras) return false;
  const flow::HalfExtras& extras = *half->extras;
  const std::string which = extras.bad_icrcs == half->checked_icrcs
                                ? "Every packet"
                                : fmt::format("{} of {} packets", extras.bad_icrcs, half->checked_icrcs);
  judgement.candidates = {requests ? Scenario::kRequestLoss : Scenario::kResponseLoss};
  judgement.frames.push_back(requests ? episode.damaged_frame : episode.answer_frame);
  judgement.name_cause(
      Cause::kBadIcrc, Confidence::kLikely,
      fmt::format("{} from {} had a wrong ICRC, which the receiver drops silently{}.", which, half->key.source.text(),
                  extras.icrc_mistake.empty() ? "" : ": " + extras.icrc_mistake));
  return true;
}

// The size of the packets that get lost, if none of that size ever got through.
std::optional<std::string> size_pattern(const Case& c, const Episode& episode, const Judgement& judgement) {
  if (judgement.lost_length != 0) {
    const taps::Transit* transit = judgement.fate == Fate::kRequestLost ? c.crossing->requests : c.crossing->responses;
    const Run::PathSizes& passed = c.crossing->run.sizes(transit->key.source, transit->key.destination);
    const bool others_passed =
        episode.first_resend &&
        passed.last_time > c.crossing->run.matcher.common_time(c.crossing->tap, episode.first_resend.time);
    if (judgement.lost_length <= std::max<std::uint32_t>(passed.longest, wire::kSmallestMtu * 4) ||
        !(others_passed || judgement.lost_length > kUsualEthernetMtu))
      return std::nullopt;
    if (passed.longest == 0 || (!others_passed && judgement.lost_length <= passed.longest + kLongestHeaders))
      return std::nullopt;
    return fmt::format("The lost packets have {} bytes or more; the longest that got through has {}.",
                       judgement.lost_length, passed.longest);
  }
  if (judgement.fate != Fate::kUnknown) return std::nullopt;
  if (episode.responder.response_lost && episode.message) {
    const std::uint32_t longest = std::max(c.lane.facts().largest_response, c.backward().largest_delivered);
    const bool needs_longer = episode.message->length > kUsualEthernetMtu && c.lane.facts().response_mtu == 0 &&
                              c.lane.mtu() + kLongestHeaders > kUsualEthernetMtu * (c.lane.mtu() != 0 ? 1 : 0);
    if (!needs_longer || longest > kUsualEthernetMtu || episode.later_responses == 0) return std::nullopt;
    return fmt::format("Only its short last response arrives, and no payload above {} bytes ever did.", longest);
  }
  const bool small_ones_pass =
      episode.sequence_naks > 0 || others_worked_meanwhile(c, episode) != 0 || c.lane.was_answered();
  if (episode.packet.length <= kUsualEthernetMtu || c.forward().largest_delivered > kUsualEthernetMtu ||
      !small_ones_pass || episode.ignored_answers > 0)
    return std::nullopt;
  return fmt::format("This packet has {} bytes, and no payload above {} bytes was ever acknowledged on this path.",
                     episode.packet.length, c.forward().largest_delivered);
}

bool find_small_path_mtu(const Case& c, const Episode& episode, Judgement& judgement) {
  for (const bool forward : {true, false}) {
    const Bounced* bounced = icmp_error(c, forward);
    if (bounced == nullptr || bounced->error.reason != wire::IcmpError::Reason::kTooBig) continue;
    judgement.frames.push_back(bounced->frame);
    add_cause(judgement, Cause::kPathMtuTooSmall,
              fmt::format("{} reported by ICMP that its next hop takes only {} bytes.", bounced->reporter.text(),
                          bounced->error.mtu));
    return true;
  }
  const auto pattern = size_pattern(c, episode, judgement);
  if (pattern) add_cause(judgement, Cause::kPathMtuTooSmall, *pattern);
  return pattern.has_value();
}

// What is visibly wrong with how these packets are addressed.
std::string addressing_clues(const Case& c, Judgement& judgement) {
  std::string clues;
  const auto add = [&](const std::string& clue) { clues = sentences({clues, clue}); };
  if (c.requests->network == wire::Network::kRoceV1) add("They are RoCEv1, which no router forwards.");
  if (c.requester.host.is_link_local() || c.responder.host.is_link_local())
    add("They use a link-local address, which no router forwards.");
  if (c.requests->hop_limit <= 1 && c.requests->network != wire::Network::kInfiniBand)
    add("Their hop limit is 1, so the first router drops them: set ah_attr.grh.hop_limit to 64 or more.");
  const auto& unresolved = c.setting.tracker.surroundings().unresolved;
  if (const auto asked = unresolved.find({c.requester.host, c.responder.host});
      asked != unresolved.end() && asked->second.times > 1) {
    add(fmt::format("{} for the responder's address went unanswered.",
                    counted(asked->second.times, "ARP or neighbour request")));
    judgement.frames.push_back(asked->second.first.frame);
  }
  if (const Bounced* bounced = icmp_error(c, true)) {
    add(fmt::format("{} answered them with ICMP \"{}\".", bounced->reporter.text(), name_of(bounced->error.reason)));
    judgement.frames.push_back(bounced->frame);
  }
  return clues;
}

bool find_unreachable(const Case& c, const Episode& episode, Judgement& judgement) {
  if (c.requests == nullptr || c.forward().answered > 0 || c.backward().packets > 0 ||
      episode.rewound_to > c.lane.first())
    return false;
  if (judgement.fate == Fate::kRequestIgnored || judgement.fate == Fate::kAnswerLost ||
      (c.crossing != nullptr && c.crossing->far != nullptr && c.crossing->route.size() > 1))
    return false;
  const std::string clues = addressing_clues(c, judgement);
  const std::size_t elsewhere = c.setting.neighbours.answered_qps();
  add_cause(judgement, Cause::kNeverReachable,
            sentences({fmt::format("Nothing that {} sent to this address was ever answered{}.", c.requester.host.text(),
                                   elsewhere > 0 ? fmt::format(", while {} between other addresses worked",
                                                               counted(elsewhere, "QP"))
                                                 : ""),
                       clues,
                       clues.empty() && elsewhere == 0 && c.crossing == nullptr
                           ? "If the capture began after the trouble did, the path may have worked earlier."
                           : ""}));
  if (clues.empty() && elsewhere == 0)
    judgement.next_step = "If the capture holds the job's start: " + judgement.next_step;
  return true;
}

void find_vanished_qp(const Case& c, const Episode& episode, Judgement& judgement) {
  if (episode.sequence_naks > 0 || episode.ignored_answers > 0 || episode.responder.response_lost ||
      judgement.candidates.front() == Scenario::kPsnHole)
    return;
  if (judgement.fate == Fate::kRequestLost || judgement.fate == Fate::kAnswerLost) return;
  if (c.responses != nullptr && c.responses->extras && c.responses->extras->disconnect_frame != 0) {
    judgement.frames.push_back(c.responses->extras->disconnect_frame);
    add_cause(judgement, Cause::kPeerQpGone,
              fmt::format("The responder asked to disconnect in frame {}.", c.responses->extras->disconnect_frame));
  } else if (const FrameNumber frame = others_worked_meanwhile(c, episode);
             frame != 0 && (!Timer::of(episode).is_adaptive || episode.cost() > kLongestPause)) {
    judgement.frames.push_back(frame);
    add_cause(judgement, Cause::kPeerQpGone,
              judgement.fate == Fate::kRequestIgnored
                  ? "That host kept answering its other QPs, so this QP was destroyed, reset or never existed."
                  : "That host kept answering its other QPs, so either this QP is gone or its flow alone takes a dead "
                    "path (ECMP).");
  }
}

}  // namespace

void find_root_cause(const Case& c, const Episode& episode, Judgement& judgement) {
  if (episode.fatal_syndrome != 0 || !outranks(Cause::kBadIcrc, judgement.cause) ||
      find_bad_icrc(c, episode, judgement))
    return;
  const bool refused = judgement.candidates.empty() || judgement.candidates.front() >= Scenario::kRnrOrNakLoss;
  if (refused || episode.is_over() || episode.resends < (c.requester_settings.retry_cnt == 1U ? 1 : 2)) return;
  // Each of these rests on what never came.
  if (!c.setting.quality.proves_absence(episode.resends)) return;
  if (!find_small_path_mtu(c, episode, judgement) && !find_unreachable(c, episode, judgement))
    find_vanished_qp(c, episode, judgement);
}

}  // namespace rocescope::diagnose
