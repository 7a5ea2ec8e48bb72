#include "libdecode/diagnose/analyze.h"

#include <atomic>
#include <mutex>
#include <thread>
#include <utility>

#include "libdecode/capture/error.h"
#include "libdecode/capture/reader.h"
#include "libdecode/diagnose/conclude.h"
#include "libdecode/diagnose/diagnose.h"

namespace rocescope::diagnose {
namespace {

// Empty for a file that a folder merely happens to hold.
std::optional<CaptureReport> analyze_input(const capture::Input& input, const AnalysisOptions& options,
                                           const Subscription& subscription) {
  if (!input.error.empty()) return CaptureReport{.files = {input.path}, .error = input.error};
  try {
    return analyze(capture::open_capture(input.path), input.path, options, subscription);
  } catch (const capture::ReadError& error) {
    if (input.from_folder && dynamic_cast<const capture::NotACapture*>(&error) != nullptr) return std::nullopt;
    return CaptureReport{.files = {input.path}, .error = error.what()};
  } catch (const std::bad_alloc&) {
    return CaptureReport{.files = {input.path}, .error = "out of memory"};
  }
}

}  // namespace

CaptureReport analyze(std::unique_ptr<capture::FrameSource> source, const std::string& name,
                      const AnalysisOptions& options, const Subscription& subscription) {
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
  return conclude(tracker, name, options, stream.close(), std::move(error));
}

CaptureReport conclude(const flow::Tracker& tracker, const std::string& name, const AnalysisOptions& options,
                       capture::SourceNotes notes, std::optional<std::string> error) {
  CaptureReport report = diagnose(tracker, options.context, notes.dropped);
  report.files = {name};
  report.error = std::move(error);
  report.warnings = std::move(notes.warnings);
  // What the damage hides may well be RDMA.
  if (report.error) std::erase_if(report.findings, [](const Finding& finding) { return finding.cause == "no_rdma"; });
  return report;
}

CaptureReport analyze_file(const std::string& path, const AnalysisOptions& options, const Subscription& subscription) {
  return analyze_input({path}, options, subscription).value_or(CaptureReport{});
}

Report analyze_files(std::span<const capture::Input> inputs, const AnalysisOptions& options,
                     const std::function<void(double)>& on_progress) {
  const std::size_t workers = std::clamp<std::size_t>(options.jobs, 1, std::max<std::size_t>(inputs.size(), 1));
  AnalysisOptions each = options;
  each.jobs = static_cast<unsigned>(options.jobs / workers);
  std::vector<std::optional<CaptureReport>> results(inputs.size());
  std::atomic<std::size_t> next = 0;
  std::mutex progress_mutex;
  double done = 0;

  const auto work = [&] {
    for (std::size_t index = next++; index < inputs.size(); index = next++) {
      double reported = 0;
      const auto advance_to = [&](double share) {
        if (!on_progress) return true;
        const std::lock_guard lock(progress_mutex);
        done += share - std::exchange(reported, share);
        on_progress(done / static_cast<double>(inputs.size()));
        return true;
      };
      results[index] = analyze_input(inputs[index], each, {.on_batch = [&](const capture::PacketBatch& batch) {
                                       return advance_to(batch.progress.value_or(0));
                                     }});
      advance_to(1);
    }
  };
  {
    std::vector<std::jthread> helpers;
    for (std::size_t helper = 1; helper < workers; ++helper) helpers.emplace_back(work);
    work();
  }

  Report report;
  for (std::optional<CaptureReport>& result : results) {
    if (result) {
      report.captures.push_back(std::move(*result));
    } else {
      ++report.skipped_files;
    }
  }
  return report;
}

}  // namespace rocescope::diagnose
