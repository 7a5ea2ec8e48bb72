#include "libdecode/session/analyze.h"

#include <utility>

#include "libdecode/base/parallel.h"
#include "libdecode/capture/error.h"
#include "libdecode/capture/reader.h"
#include "libdecode/diagnose/connection/neighbours.h"
#include "libdecode/diagnose/run/diagnose.h"
#include "libdecode/session/conclude.h"

namespace rocescope::session {
namespace {

// Empty for a file that a folder merely happens to hold.
std::optional<CaptureReport> analyze_input(const capture::Input& input, const AnalysisOptions& options,
                                           const Subscription& subscription) {
  if (!input.error.empty()) return CaptureReport{.files = {input.path}, .error = input.error};
  try {
    return analyze(capture::open_capture(input.path), input.path, options, subscription);
  } catch (const capture::ReadError& error) {
    if (input.may_skip && dynamic_cast<const capture::NotACapture*>(&error) != nullptr) return std::nullopt;
    return CaptureReport{.files = {input.path}, .error = error.what()};
  } catch (const std::bad_alloc&) {
    return CaptureReport{.files = {input.path}, .error = "out of memory"};
  }
}

}  // namespace

CaptureReport analyze(std::unique_ptr<capture::FrameSource> source, const std::string& name,
                      const AnalysisOptions& options, const Subscription& subscription) {
  return analyze_stretch(std::move(source), name, options, subscription, nullptr);
}

CaptureReport analyze_stretch(std::unique_ptr<capture::FrameSource> source, const std::string& name,
                              const AnalysisOptions& options, const Subscription& subscription,
                              diagnose::Paths* paths) {
  flow::Tracker tracker(options.context, subscription.observer, options.decode.udp_port);
  capture::PacketStream stream(std::move(source), options.decode, options.jobs > 1);
  std::optional<std::string> error;
  try {
    for (const capture::PacketBatch* batch = stream.next(); batch != nullptr; batch = stream.next()) {
      if (subscription.on_batch && !subscription.on_batch(*batch)) break;
      tracker.add(batch->packets);
    }
  } catch (const capture::ReadError& damage) {
    error = damage.what();
  }
  tracker.finish();
  CaptureReport report = conclude(tracker, name, options, stream.close(), std::move(error), paths);
  if (paths != nullptr) paths->remember(tracker);
  return report;
}

CaptureReport conclude(const flow::Tracker& tracker, const std::string& name, const AnalysisOptions& options,
                       capture::SourceNotes notes, std::optional<std::string> error, const diagnose::Paths* earlier) {
  CaptureReport report = diagnose::diagnose(tracker, options.context, notes.dropped, earlier);
  report.files = {name};
  report.error = std::move(error);
  report.warnings = std::move(notes.warnings);
  // What the damage hides may well be RDMA.
  if (report.error)
    std::erase_if(report.findings, [](const Finding& finding) { return finding.cause == Cause::kNoRdma; });
  return report;
}

CaptureReport analyze_file(const std::string& path, const AnalysisOptions& options, const Subscription& subscription) {
  return analyze_input({path}, options, subscription).value_or(CaptureReport{});
}

Report analyze_files(std::span<const capture::Input> inputs, const AnalysisOptions& options,
                     const std::function<void(double)>& on_progress) {
  std::vector<std::optional<CaptureReport>> results(inputs.size());
  in_parallel(inputs.size(), options.jobs, on_progress, [&](std::size_t index, unsigned jobs, const Progress& advance) {
    AnalysisOptions each = options;
    each.jobs = jobs;
    results[index] = analyze_input(inputs[index], each, {.on_batch = [&](const capture::PacketBatch& batch) {
                                     advance(batch.progress.value_or(0));
                                     return true;
                                   }});
  });

  Report report;
  report.captures.reserve(results.size());
  for (std::optional<CaptureReport>& result : results) {
    if (result) {
      report.captures.push_back(std::move(*result));
    } else {
      ++report.skipped_files;
    }
  }
  return report;
}

}  // namespace rocescope::session
