#pragma once

#include <optional>

#include "libdecode/diagnose/case.h"

// Pure functions from one tap's facts to conclusions. Each has its own source file.
namespace rocescope::diagnose {

// How the lane's latest episode ended.
Outcome outcome_of(const Case& c, const flow::Episode& episode);

// Trouble without a fatal NAK: loss, RNR waits, and PSNs that the ends disagree on.
Judgement judge_stall(const Case& c, const flow::Episode& episode);
// A fatal NAK.
Judgement judge_refusal(const Case& c, const flow::Episode& episode);
// NAK 0x62: tells S5 to S8 apart by the MR table, or else by the key's history.
void judge_access(const Case& c, const flow::Message& request, Judgement& judgement);
// Requests that the network delivered twice, on a lane without other trouble.
std::optional<Judgement> judge_duplicates(const Case& c);

// What is worth knowing about a connection and is no verdict.
std::vector<Finding> connection_notes(const Setting& setting, const flow::Connection& connection,
                                      const ConnectionReport& report);
// The same for the capture as a whole.
std::vector<Finding> capture_notes(const Setting& setting, const CaptureReport& report, std::uint64_t dropped);

}  // namespace rocescope::diagnose
