#include "libdecode/session/analyze_taps.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <future>

#include "libdecode/capture/error.h"
#include "libdecode/capture/reader.h"
#include "libdecode/diagnose/run/diagnose.h"

namespace rocescope::session {
namespace {

// How far one tap is fed ahead of the others. Longer slices are faster; shorter ones confuse fewer resends.
constexpr Nanoseconds kSlice = 200 * kMicrosecond;
constexpr std::size_t kSlicePackets = 512;  // Keeps the packets that wait in the cache.

// Packets that a tap's tracker follows ahead of the matcher.
constexpr std::size_t kChunkPackets = 1 << 15;
constexpr std::size_t kPrefetchedBytes = 2048;

// Senders that do not count their packets write 0, a constant, or the PSN.
bool lacks_identification(const wire::Segment& segment, const flow::Half& half) {
  return segment.ip_id == 0 || (half.packets > 1 && !half.ip_ids_vary) ||
         segment.ip_id == static_cast<std::uint16_t>(segment.psn.value());
}

// One tap on its way through its own tracker into the matcher. With `threaded`, the tracker works on the next
// chunk while the matcher takes this one.
class Feed final : public flow::Observer {
 public:
  Feed(std::size_t tap, std::unique_ptr<capture::FrameSource> source, taps::Matcher& matcher,
       const AnalysisOptions& options, Subscription subscription, bool threaded)
      : tap_(tap),
        matcher_(matcher),
        subscription_(std::move(subscription)),
        tracker_(options.context, this, options.decode.udp_port),
        policy_(threaded ? std::launch::async : std::launch::deferred) {
    if (!source) return;
    stream_.emplace(std::move(source), options.decode, false);
    tracking_ = std::async(std::launch::deferred, &Feed::track_chunk, this);
    refill();
  }

  bool ended() const { return rest_.empty(); }
  bool cancelled() const { return cancelled_; }
  Nanoseconds next_time() const { return ended() ? INT64_MAX : matcher_.common_time(tap_, rest_.front().segment.time); }

  void feed_until(Nanoseconds time) {
    const auto end = std::ranges::partition_point(
        rest_.first(std::min(rest_.size(), kSlicePackets)).subspan(1),
        [&](const taps::Matcher::Seen& seen) { return matcher_.common_time(tap_, seen.segment.time) <= time; });
    matcher_.add(tap_, {rest_.begin(), end});
    rest_ = {end, rest_.end()};
    if (rest_.empty()) refill();
  }

  capture::SourceNotes close() {
    tracking_ = {};
    if (subscription_.observer != nullptr) tracker_.finish();
    return stream_ ? stream_->close() : capture::SourceNotes{};
  }
  // These two only after close().
  const flow::Tracker& tracker() const { return tracker_; }
  const std::optional<std::string>& error() const { return error_; }

  void annotate(const wire::Segment& segment, const flow::Annotation& annotation) override {
    if (subscription_.observer != nullptr) subscription_.observer->annotate(segment, annotation);
  }
  void on_packet(const wire::Packet& packet, const flow::Annotation& annotation) override {
    if (subscription_.observer != nullptr) subscription_.observer->on_packet(packet, annotation);
    if ((annotation.marks & flow::kCnp) != 0) return;
    const flow::Half& half = tracker_.half(annotation.half);
    const bool is_copy = (annotation.marks & flow::kDuplicate) != 0;
    const bool is_anonymous = lacks_identification(packet, half);
    if (is_copy && (!is_anonymous || half.is_mirrored())) return;
    taps::Matcher::Seen& seen = tracked_.emplace_back();
    seen.segment = packet;
    seen.half = &half;
    seen.id = annotation.half;
    seen.is_copy = is_copy;
    seen.is_anonymous = is_anonymous;
    seen.is_resend = (annotation.marks & flow::kRetransmission) != 0;
    prefetch_to_write(&seen, 2, kPrefetchedBytes);
  }
  void revise(FrameNumber frame, std::uint16_t set, std::uint16_t clear) override {
    if (subscription_.observer != nullptr) subscription_.observer->revise(frame, set, clear);
  }

 private:
  // False at the end.
  bool track_chunk() {
    tracked_.clear();
    try {
      while (tracked_.size() < kChunkPackets) {
        const capture::PacketBatch* batch = stream_->next();
        if (batch != nullptr && subscription_.on_batch && !subscription_.on_batch(*batch)) cancelled_ = true;
        if (batch == nullptr || cancelled_) return false;
        tracker_.add(batch->packets);
      }
    } catch (const capture::ReadError& damage) {
      error_ = damage.what();
    }
    return !error_;
  }

  void refill() {
    if (!tracking_.valid()) return;
    const bool more = tracking_.get();
    matching_.swap(tracked_);
    rest_ = matching_;
    if (more) tracking_ = std::async(policy_, &Feed::track_chunk, this);
  }

  std::size_t tap_;
  taps::Matcher& matcher_;
  std::vector<taps::Matcher::Seen> matching_;
  std::span<const taps::Matcher::Seen> rest_;
  std::atomic<bool> cancelled_ = false;
  // The tracking thread's.
  alignas(64) Subscription subscription_;
  flow::Tracker tracker_;
  std::optional<capture::PacketStream> stream_;
  std::vector<taps::Matcher::Seen> tracked_;
  std::optional<std::string> error_;
  std::launch policy_;
  std::future<bool> tracking_;  // Last, so that it is waited for before the rest is destroyed.
};

// A source for each path; null, with a line in `errors`, for one that cannot be opened.
std::vector<std::unique_ptr<capture::FrameSource>> open_all(std::span<const std::string> paths,
                                                            std::vector<std::string>& errors) {
  std::vector<std::unique_ptr<capture::FrameSource>> sources(paths.size());
  errors.assign(paths.size(), {});
  for (std::size_t tap = 0; tap < paths.size(); ++tap) {
    std::error_code absent;
    try {
      if (paths[tap] == "-" || std::filesystem::is_other(paths[tap], absent))
        throw capture::ReadError("a tap is read twice, so it must be a file and not a pipe");
      sources[tap] = capture::open_capture(paths[tap]);
    } catch (const capture::ReadError& error) {
      errors[tap] = error.what();
    }
  }
  return sources;
}

void run(std::deque<Feed>& feeds, taps::Matcher& matcher) {
  while (std::ranges::none_of(feeds, &Feed::cancelled)) {
    Feed& earliest = *std::ranges::min_element(feeds, {}, &Feed::next_time);
    if (earliest.ended()) break;
    const Nanoseconds now = earliest.next_time();
    matcher.advance_to(now);
    earliest.feed_until(now + kSlice);
  }
  matcher.finish();
}

}  // namespace

CaptureReport analyze_taps(std::span<const std::string> paths, const AnalysisOptions& options,
                           const TapSubscriptions& subscriptions) {
  if (paths.size() < 2 || paths.size() > taps::kMostTaps) {
    return {.files = {paths.begin(), paths.end()},
            .error = fmt::format("a run takes 2 to {} taps, not {}", taps::kMostTaps, paths.size())};
  }
  std::vector<std::string> errors;
  taps::Matcher matcher(taps::survey(open_all(paths, errors), options.decode), subscriptions.on_absence);
  auto sources = open_all(paths, errors);
  // Subscribers to several taps are called on one thread.
  const bool threaded = options.jobs > 1 && subscriptions.taps.size() < 2 && !subscriptions.on_absence;
  std::deque<Feed> feeds;
  for (std::size_t tap = 0; tap < paths.size(); ++tap) {
    feeds.emplace_back(tap, std::move(sources[tap]), matcher, options,
                       tap < subscriptions.taps.size() ? subscriptions.taps[tap] : Subscription{}, threaded);
  }
  run(feeds, matcher);

  std::vector<diagnose::TapInput> inputs;
  std::vector<std::string> warnings;
  std::optional<std::string> error;
  for (std::size_t tap = 0; tap < paths.size(); ++tap) {
    const capture::SourceNotes notes = feeds[tap].close();
    const std::string problem = feeds[tap].error().value_or(errors[tap]);
    inputs.push_back({paths[tap], &feeds[tap].tracker(), notes.dropped, problem.empty(), notes.ran_until});
    for (const std::string& warning : notes.warnings) warnings.push_back(fmt::format("{}: {}", paths[tap], warning));
    if (!problem.empty()) error = fmt::format("{}{}: {}", error ? *error + "; " : "", paths[tap], problem);
  }
  CaptureReport report = diagnose_taps(inputs, matcher, options.context);
  report.error = std::move(error);
  report.warnings.insert(report.warnings.begin(), warnings.begin(), warnings.end());
  return report;
}

Report analyze_run(std::span<const capture::Input> inputs, const AnalysisOptions& options,
                   const std::function<void(double)>& on_progress) {
  Report report;
  std::vector<std::string> paths;
  for (const capture::Input& input : inputs) {
    if (input.may_skip && capture::is_no_capture(input.path)) {
      ++report.skipped_files;
    } else {
      paths.push_back(input.path);
    }
  }
  const auto on_batch = [&](const capture::PacketBatch& batch) {
    if (on_progress) on_progress(batch.progress.value_or(0));
    return true;
  };
  report.captures.push_back(analyze_taps(paths, options, {.taps = {{.on_batch = on_batch}}}));
  return report;
}

}  // namespace rocescope::session
