#pragma once

#include <functional>

#include "libdecode/diagnose/vocabulary.h"
#include "libdecode/flow/tracker.h"

namespace rocescope::taps {
class Matcher;
}

namespace rocescope::diagnose {

struct Paths;

// The verdicts on everything that the tracker has seen so far. The tracker can go on afterwards.
// `context` is the one that the tracker was given; `dropped` is the capture tool's own count of lost packets.
// `earlier` is what connections showed that the tracker has forgotten. `revise` may change the connections'
// verdicts before the findings of the capture count them.
CaptureReport diagnose(const flow::Tracker& tracker, const site::Context* context = nullptr, std::uint64_t dropped = 0,
                       const Paths* earlier = nullptr, const std::function<void(CaptureReport&)>& revise = {});

struct TapInput {
  std::string name;
  const flow::Tracker* tracker = nullptr;
  std::uint64_t dropped = 0;
  bool whole = true;          // It was read to its end.
  Nanoseconds ran_until = 0;  // On its own clock; 0 if the file does not say.
};

// The same for several taps of one run, whose packets `matcher` has finished matching.
CaptureReport diagnose_taps(std::span<const TapInput> inputs, const taps::Matcher& matcher,
                            const site::Context* context);

}  // namespace rocescope::diagnose
