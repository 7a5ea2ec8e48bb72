#include "libdecode/diagnose/batch.h"

#include <fmt/core.h>

#include <boost/crc.hpp>

#include "libdecode/capture/rotation.h"

namespace rocescope::diagnose {
namespace {

using Files = std::vector<capture::Input>;  // Of one capture.

// The shards' own reports and logs may appear in the folder while others start, and must not shift the deal.
bool is_by_product(const capture::Input& input) {
  const std::string& path = input.path;
  return input.from_folder &&
         (path.ends_with(".part") || path.ends_with(".json") || path.ends_with(".log") || path.ends_with(".out"));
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
  CaptureReport report = analyze(capture::open_joined(paths, &starts), paths.front(), options,
                                 {.on_batch = [&](const capture::PacketBatch& batch) {
                                   on_progress(batch.progress.value_or(0));
                                   return true;
                                 }});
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
  const auto progress_of = [&](std::size_t done, std::size_t count) {
    return [&, done, count](double share) {
      if (on_progress)
        on_progress((static_cast<double>(done) + share * static_cast<double>(count)) /
                    static_cast<double>(captures.size()));
    };
  };

  Files singles;
  for (const Files& files : captures) {
    if (files.size() == 1) singles.push_back(files.front());
  }
  Report alone = analyze_files(singles, options, progress_of(0, singles.size()));
  Part part{{.skipped_files = alone.skipped_files}, std::move(shard)};
  auto next = alone.captures.begin();
  std::size_t done = singles.size();
  for (std::size_t index = 0; index < captures.size(); ++index) {
    const Files& files = captures[index];
    if (files.size() > 1) {
      part.report.captures.push_back(analyze_series(files, options, progress_of(done++, 1)));
    } else if (next != alone.captures.end() && next->files.front() == files.front().path) {
      part.report.captures.push_back(std::move(*next++));
    } else {
      continue;  // It was no capture.
    }
    if (part.shard) part.shard->places.push_back(places[index]);
  }
  return part;
}

}  // namespace rocescope::diagnose
