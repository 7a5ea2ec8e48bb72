#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "libdecode/capture/inputs.h"
#include "libdecode/capture/packet_stream.h"
#include "libdecode/session/vocabulary.h"
#include "libdecode/site/context.h"

// From files to reports.
namespace rocescope::session {

struct AnalysisOptions {
  wire::DecodeOptions decode;
  const site::Context* context = nullptr;
  unsigned jobs = 1;  // Threads to use. The result does not depend on it.
};

// For a front end that keeps per-packet results, or shows progress.
struct Subscription {
  flow::Observer* observer = nullptr;
  // Called with each batch before the tracker takes it. Returning false ends the analysis there.
  std::function<bool(const capture::PacketBatch&)> on_batch;
};

// Damage in the source becomes the report's `error`.
CaptureReport analyze(std::unique_ptr<capture::FrameSource> source, const std::string& name,
                      const AnalysisOptions& options, const Subscription& subscription = {});

// The same for a path, or "-". A file that cannot be opened or is no capture becomes an `error` too.
CaptureReport analyze_file(const std::string& path, const AnalysisOptions& options,
                           const Subscription& subscription = {});

// Each input as a capture of its own, in parallel, reported in the order given.
// `on_progress` gets the share that is done, from any thread but one at a time.
Report analyze_files(std::span<const capture::Input> inputs, const AnalysisOptions& options,
                     const std::function<void(double)>& on_progress = {});

}  // namespace rocescope::session
