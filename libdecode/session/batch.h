#pragma once

#include "libdecode/session/analyze.h"
#include "libdecode/session/shard.h"

// Many files at once: joined where they were rotated, and dealt out among machines.
namespace rocescope::session {

// As analyze_files. With `join`, each series of rotated files is one capture, or several where it is broken.
// With a shard, of which `index` and `count` are set, only its share is analysed.
Part analyze_batch(std::span<const capture::Input> inputs, bool join, std::optional<Shard> shard,
                   const AnalysisOptions& options, const std::function<void(double)>& on_progress);

// Reads a capture of analyze_batch's report again, for a subscriber.
CaptureReport analyze_again(const CaptureReport& capture, const AnalysisOptions& options,
                            const Subscription& subscription);

}  // namespace rocescope::session
