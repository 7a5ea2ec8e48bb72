#pragma once

#include <optional>

#include "libdecode/diagnose/connection/case.h"

// Pure functions from facts to conclusions. Each group has its own source file.
namespace rocescope::diagnose {

// How the lane's latest episode ended.
Outcome outcome_of(const Case& c, const flow::Episode& episode);

Outcome recovery_of(const flow::Episode& episode);

// Trouble without a fatal NAK: loss, RNR waits, and PSNs that the ends disagree on.
Judgement judge_stall(const Case& c, const flow::Episode& episode);
// A fatal NAK.
Judgement judge_refusal(const Case& c, const flow::Episode& episode);
// A refused WRITE whose packets do not add up to its DMA length.
void judge_contradicted_length(const flow::Message& request, Judgement& judgement);
// NAK 0x62: tells S5 to S8 apart by the MR table, or else by the key's history.
void judge_access(const Case& c, const flow::Message& request, Judgement& judgement);
// Requests that the network delivered twice, on a lane without other trouble.
std::optional<Judgement> judge_duplicates(const Case& c);

// With several taps: sharpens a judgement by where the packets went missing or changed.
void compare_taps(const Case& c, const flow::Episode& episode, Judgement& judgement);
// With several taps: whether the responder's saw the episode end well, after this one had stopped.
bool recovered_after_this_tap(const Case& c, const flow::Episode& episode);
// With several taps: requests that were lost and never sent again.
std::optional<std::pair<Judgement, Outcome>> judge_vanished_tail(const Case& c);
// A request that stays unanswered for long, with no resend in the capture.
std::optional<std::pair<Judgement, Outcome>> judge_unanswered(const Case& c);
// Names why packets were lost, where the clues around the flow show it.
void find_root_cause(const Case& c, const flow::Episode& episode, Judgement& judgement);

Nanoseconds time_paused(const Setting& setting, const ConnectionReport& connection);
std::vector<Finding> congestion_findings(const Setting& setting, const CaptureReport& report);

// What is worth knowing about a lane and is no verdict.
void add_lane_notes(const Case& c, std::vector<Finding>& notes);
// The same for the capture as a whole.
std::vector<Finding> capture_notes(const Setting& setting, const CaptureReport& report, std::uint64_t dropped);

}  // namespace rocescope::diagnose
