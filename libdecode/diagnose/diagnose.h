#pragma once

#include "libdecode/diagnose/result.h"
#include "libdecode/flow/tracker.h"

namespace rocescope::diagnose {

// The verdicts on everything that the tracker has seen so far. The tracker can go on afterwards.
// `context` is the one that the tracker was given; `dropped` is the capture tool's own count of lost packets.
CaptureReport diagnose(const flow::Tracker& tracker, const site::Context* context = nullptr, std::uint64_t dropped = 0);

}  // namespace rocescope::diagnose
