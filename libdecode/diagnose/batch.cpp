#include "libdecode/diagnose/batch.h"

#include <fmt/core.h>

#include <boost/crc.hpp>

#include "libdecode/capture/rotation.h"
#include "libdecode/diagnose/parallel.h"

namespace rocescope::diagnose {
namespace {

using Files = std::vector<capture::Input>;  // Of one capture.

// The shards' own reports and logs may appear in the folder while others start, and must not shift the deal.
bool is_by_product(const capture::Input& input) {
  const std::string& path = input.path;
  return input.from_folder && (path.ends_with(".json") || path.ends_with(".log") || path.ends_with(".out"));
}

// Deals the captures like cards, since one host's large files lie side by side. Returns the places of those kept.
std::vector<std::uint64_t> keep_share(std::vector<Files>& captures, Shard& shard) {
  boost::crc_32_type names;
  std::vector<Files> kept;
  std::vector<std::uint64_t> places;
  std::uint64_t dealt = 0;
  for (Files& files : captures) {
    const bool aside = is_by_product(files.front());
    if (!aside) {
      for (const capture::Input& file : files) names.process_bytes(file.path.c_str(), file.path.size() + 1);
    }
    if ((aside ? 0 : dealt % shard.count) + 1 == shard.index) {
      kept.push_back(std::move(files));
      places.push_back(dealt);
    }
    dealt += aside ? 0 : 1;
  }
  shard.inputs = fmt::format("{}-{:08x}", dealt, names.checksum());
  captures = std::move(kept);
  return places;
}

CaptureReport analyze_series(const Files& files, const AnalysisOptions& options,
                             const std::function<void(double)>& on_progress) {
  std::vector<std::string> paths;
  for (const capture::Input& file : files) paths.push_back(file.path);
  std::vector<FrameNumber> starts;
  CaptureReport report;
  try {
    report = analyze(capture::open_joined(paths, &starts), paths.front(), options,
                     {.on_batch = [&](const capture::PacketBatch& batch) {
                       on_progress(batch.progress.value_or(0));
                       return true;
                     }});
  } catch (const std::bad_alloc&) {
    report.error = "out of memory";
  }
  report.files = std::move(paths);
  report.findings.push_back({.cause = "joined_files",
                             .frames = starts,
                             .summary = "Frames are numbered through the files in this order, as after mergecap -a. "
                                        "Each of the frames named here is the first of a file."});
  return report;
}

}  // namespace

Part analyze_batch(std::span<const capture::Input> inputs, bool join, std::optional<Shard> shard,
                   const AnalysisOptions& options, const std::function<void(double)>& on_progress) {
  if (!join && !shard) return {analyze_files(inputs, options, on_progress)};
  std::vector<Files> captures;
  if (join) {
    captures = capture::group_rotated(inputs);
  } else {
    for (const capture::Input& input : inputs) captures.push_back({input});
  }
  const std::vector<std::uint64_t> places = shard ? keep_share(captures, *shard) : std::vector<std::uint64_t>();
  std::vector<Report> results(captures.size());
  in_parallel(captures.size(), options.jobs, on_progress,
              [&](std::size_t index, unsigned jobs, const Progress& advance) {
                AnalysisOptions each = options;
                each.jobs = jobs;
                const Files& files = captures[index];
                if (files.size() == 1) {
                  results[index] = analyze_files(files, each, advance);
                } else {
                  results[index].captures.push_back(analyze_series(files, each, advance));
                }
              });

  Part part{{}, std::move(shard)};
  for (std::size_t index = 0; index < results.size(); ++index) {
    part.report.skipped_files += results[index].skipped_files;
    if (results[index].captures.empty()) continue;  // It was no capture.
    part.report.captures.push_back(std::move(results[index].captures.front()));
    if (part.shard) part.shard->places.push_back(places[index]);
  }
  return part;
}

}  // namespace rocescope::diagnose
