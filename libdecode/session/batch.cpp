#include "libdecode/session/batch.h"

#include <fmt/core.h>

#include <boost/algorithm/string/replace.hpp>
#include <boost/crc.hpp>

#include "libdecode/base/parallel.h"
#include "libdecode/capture/rotation.h"
#include "libdecode/capture/series.h"
#include "libdecode/diagnose/connection/neighbours.h"
#include "libdecode/session/conclude.h"
#include "libdecode/site/context_file.h"

namespace rocescope::session {
namespace {

using capture::Series;

// The shards' own reports and logs may appear in the folder while others start, and must not shift the deal.
bool is_by_product(const capture::Input& input) {
  const std::string& path = input.path;
  return input.from_folder && (path.ends_with(".json") || path.ends_with(".log") || path.ends_with(".out"));
}

// Deals the captures like cards, since one host's large files lie side by side. Returns the places of those kept.
std::vector<std::uint64_t> keep_share(std::vector<Series>& captures, Shard& shard) {
  boost::crc_32_type names;
  std::vector<Series> kept;
  std::vector<std::uint64_t> places;
  std::uint64_t dealt = 0;
  for (Series& files : captures) {
    const bool aside = is_by_product(files.front().input);
    if (!aside) {
      for (const capture::SeriesFile& file : files)
        names.process_bytes(file.input.path.c_str(), file.input.path.size() + 1);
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

std::string digest(const site::Context& context) {
  const std::string text = site::context_yaml(context);
  boost::crc_32_type sum;
  sum.process_bytes(text.data(), text.size());
  return fmt::format("{:08x}", sum.checksum());
}

// By what the files say, since each machine may have its own copy.
Shard::Settings settings_of(const AnalysisOptions& options) {
  const site::Context context = options.context != nullptr ? *options.context : site::Context();
  return {options.decode.udp_port, digest({context.queue_pairs, context.memory_regions}),
          digest({.queue_pairs = {{{wire::Address::ipv4(0), 0}, {.settings = context.defaults}}}}) +
              (context.retry_7_is_unlimited ? "-7" : "")};
}

// Where a capture breaks off, the answer to a resend may lie in what is lost.
void reopen_failures(CaptureReport& report) {
  for (ConnectionReport& connection : report.connections) {
    if (!connection.verdict) continue;
    const Verdict& verdict = *connection.verdict;
    const bool gave_up = report.last_time - connection.last_time > 2 * (connection.last_time - verdict.time);
    if (!gave_up) connection.leave_open("The files break off before they show how it ended.");
  }
}

void break_off(CaptureReport& report, const std::string& why) {
  reopen_failures(report);
  const auto lesser = std::ranges::find(report.findings, Severity::kNote, &Finding::severity);
  report.findings.insert(lesser, {.cause = Cause::kSeriesBroken,
                                  .severity = Severity::kWarning,
                                  .summary = why + " This capture ends there, and the later files are judged apart."});
}

// The report names only the files that were read.
CaptureReport analyze_joined(std::vector<std::string> paths, const AnalysisOptions& options,
                             const Subscription& subscription, capture::Joined& joined, diagnose::Paths* earlier) {
  CaptureReport report;
  try {
    report = analyze_stretch(capture::open_joined(paths, &joined), paths.front(), options, subscription, earlier);
  } catch (const std::bad_alloc&) {
    report.error = "out of memory";
  }
  paths.resize(std::max<std::size_t>(joined.starts.size(), 1));
  report.files = std::move(paths);
  if (report.files.size() == 1) {  // Whoever prints its problems names it.
    const std::string name = report.files.front() + ": ";
    if (report.error) boost::replace_first(*report.error, name, "");
    for (std::string& warning : report.warnings) boost::replace_first(warning, name, "");
    return report;
  }
  report.findings.push_back({.cause = Cause::kJoinedFiles,
                             .frames = joined.starts,
                             .summary = "Frames are numbered through the files in this order, as after mergecap -a. "
                                        "Each of the frames named here is the first of a file."});
  return report;
}

// One capture for each stretch of files that follow one another.
std::vector<CaptureReport> analyze_series(const Series& files, const AnalysisOptions& options,
                                          const Progress& advance) {
  std::vector<CaptureReport> reports;
  diagnose::Paths earlier;  // A path that worked before a break is not one that never did.
  bool overlaps = false;    // Then only a counter shows whether the next file continues this one.
  for (std::size_t at = 0; at < files.size();) {
    std::vector<std::string> paths{files[at].input.path};
    for (std::size_t next = at + 1; next < files.size() && files[next].hole.empty(); ++next) {
      if (overlaps && !files[next].counted_on) break;
      paths.push_back(files[next].input.path);
    }
    const auto show = [&](const capture::PacketBatch& batch) {
      advance((static_cast<double>(at) + batch.progress.value_or(0) * static_cast<double>(paths.size())) /
              static_cast<double>(files.size()));
      return true;
    };
    capture::Joined joined;
    CaptureReport& report = reports.emplace_back(analyze_joined(paths, options, {.on_batch = show}, joined, &earlier));
    for (const std::size_t end = at + report.files.size(); at < end; ++at) {
      for (const std::string& copy : files[at].copies)
        report.warnings.push_back(fmt::format("{} is left out: it only repeats {}", copy, files[at].input.path));
    }
    if (at == files.size()) break;

    const capture::SeriesFile& next = files[at];
    std::string why = next.hole;
    if (joined.overlap) {
      why = fmt::format("{} begins before {} ends; for one run seen at several points, use --taps.", next.input.path,
                        report.files.back());
    } else if (why.empty()) {
      why = fmt::format("{} {}.", report.files.back(),
                        report.files.size() == paths.size() && overlaps ? "overlaps other files" : "breaks off");
    }
    overlaps = joined.overlap;
    break_off(report, why);
    if (next.missing.empty()) {
      report.warnings.push_back("the series is broken: " + why);
    } else {
      reports.push_back({.files = {next.missing},
                         .error = "missing from its series, so the files before and after it are judged apart"});
    }
  }
  return reports;
}

}  // namespace

Part analyze_batch(std::span<const capture::Input> inputs, bool join, std::optional<Shard> shard,
                   const AnalysisOptions& options, const std::function<void(double)>& on_progress) {
  if (!join && !shard) return {analyze_files(inputs, options, on_progress)};
  std::vector<Series> captures;
  if (join) {
    captures = capture::group_rotated(inputs);
  } else {
    for (const capture::Input& input : inputs) captures.push_back({{input}});
  }
  const std::vector<std::uint64_t> places = shard ? keep_share(captures, *shard) : std::vector<std::uint64_t>();
  if (shard) shard->settings = settings_of(options);
  std::vector<Report> results(captures.size());
  in_parallel(captures.size(), options.jobs, on_progress,
              [&](std::size_t index, unsigned jobs, const Progress& advance) {
                AnalysisOptions each = options;
                each.jobs = jobs;
                const Series& files = captures[index];
                if (files.size() == 1 && files.front().copies.empty()) {
                  results[index] = analyze_files({&files.front().input, 1}, each, advance);
                } else {
                  results[index].captures = analyze_series(files, each, advance);
                }
              });

  Part part{{}, std::move(shard)};
  for (std::size_t index = 0; index < results.size(); ++index) {
    part.report.skipped_files += results[index].skipped_files;
    for (CaptureReport& capture : results[index].captures) {
      part.report.captures.push_back(std::move(capture));
      if (part.shard) part.shard->places.push_back(places[index]);
    }
  }
  return part;
}

CaptureReport analyze_again(const CaptureReport& capture, const AnalysisOptions& options,
                            const Subscription& subscription) {
  capture::Joined joined;
  CaptureReport report = analyze_joined(capture.files, options, subscription, joined, nullptr);
  // Its first verdicts also knew the rest of its series, and hold unless the files have changed.
  if (report.packets == capture.packets && report.last_time == capture.last_time) return capture;
  return report;
}

}  // namespace rocescope::session
