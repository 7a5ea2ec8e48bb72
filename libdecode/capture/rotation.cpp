#include "libdecode/capture/rotation.h"

#include "libdecode/capture/error.h"
#include "libdecode/capture/file_name.h"
#include "libdecode/capture/reader.h"

namespace rocescope::capture {
namespace {

class JoinedSource final : public FrameSource {
 public:
  JoinedSource(std::vector<std::string> paths, Joined* joined)
      : paths_(std::move(paths)), joined_(joined != nullptr ? joined : &unwanted_) {}

  bool next(FrameBatch& batch) override {
    for (; index_ < paths_.size() && !ended_; ++index_) {
      try {
        if (next_of_file(batch)) return true;
      } catch (const ReadError& error) {
        throw ReadError(paths_[index_] + ": " + error.what());
      }
      if (ended_) break;
      const SourceNotes own = file_->notes();
      notes_.dropped = std::max(notes_.dropped, own.dropped);  // dumpcap counts from the start of the series.
      for (const std::string& warning : own.warnings) notes_.warnings.push_back(paths_[index_] + ": " + warning);
      ended_ = !own.warnings.empty();  // A file warns only of a cut record.
      file_.reset();
    }
    return false;
  }

  std::optional<double> progress() const override {
    return (static_cast<double>(index_) + (file_ ? file_->progress().value_or(0) : 0)) /
           static_cast<double>(paths_.size());
  }
  bool is_plain_file() const override { return file_ && file_->is_plain_file(); }
  SourceNotes notes() const override { return notes_; }

 private:
  bool next_of_file(FrameBatch& batch) {
    const bool begins = !file_;
    if (begins) file_ = open_capture(paths_[index_]);
    if (!file_->next(batch)) {
      if (begins) joined_->starts.push_back(frames_ + 1);
      return false;
    }
    if (begins) {
      const Nanoseconds time = batch.frames.front().time;
      ended_ = joined_->overlap = frames_ > 0 && !continues(first_, last_, time);
      if (ended_) return false;
      first_ = time;
      before_file_ = frames_;
      joined_->starts.push_back(frames_ + 1);
    }
    for (wire::Frame& frame : batch.frames) frame.number += before_file_;
    frames_ = batch.frames.back().number;
    last_ = batch.frames.back().time;
    return true;
  }

  std::vector<std::string> paths_;
  Joined unwanted_;
  Joined* joined_;
  bool ended_ = false;
  std::size_t index_ = 0;
  std::unique_ptr<FrameSource> file_;
  wire::FrameNumber frames_ = 0;
  wire::FrameNumber before_file_ = 0;
  Nanoseconds first_ = 0;
  Nanoseconds last_ = 0;
  SourceNotes notes_;
};

}  // namespace

bool continues(Nanoseconds first, Nanoseconds last, Nanoseconds next) {
  // The queues of one NIC deliver packets slightly out of order.
  return next >= last - std::clamp<Nanoseconds>((last - first) / 10, 0, kSecond / 10);
}

std::string series_name(std::string_view path) { return std::string(FileName(path).series); }

std::unique_ptr<FrameSource> open_joined(std::vector<std::string> paths, Joined* joined) {
  return std::make_unique<JoinedSource>(std::move(paths), joined);
}

}  // namespace rocescope::capture
