#include "libdecode/capture/rotation.h"

#include <fmt/core.h>

#include <map>

#include "libdecode/capture/error.h"
#include "libdecode/capture/reader.h"

namespace rocescope::capture {
namespace {

constexpr std::string_view kDigits = "0123456789";

bool drop_suffix(std::string_view& text, std::initializer_list<std::string_view> suffixes) {
  for (const std::string_view suffix : suffixes) {
    if (!text.ends_with(suffix)) continue;
    text.remove_suffix(suffix.size());
    return true;
  }
  return false;
}

// dumpcap's counter and time, and the usual patterns of tcpdump -G. A bare number may well name a host, and stays.
std::string_view without_time(std::string_view stem) {
  std::string shape(stem);
  for (char& each : shape) {
    if (kDigits.find(each) != std::string_view::npos) each = '0';
    if (std::string_view("_:.T ").find(each) != std::string_view::npos) each = '-';
  }
  std::string_view rest = shape;
  drop_suffix(
      rest, {"-00000-00000000000000", "-00000000000000-00000", "0000-00-00-00-00-00", "0000-00-00-000000",
             "0000-00-00-00-00", "00000000-000000", "00000000-0000", "00000000000000", "-000000000000", "-0000000000"});
  return stem.substr(0, rest.size());
}

std::optional<wire::Nanoseconds> first_time(const Input& input) {
  if (!input.error.empty()) return std::nullopt;
  try {
    FrameBatch batch;
    if (open_capture(input.path)->next(batch)) return batch.frames.front().time;
  } catch (const ReadError&) {
    // It stays alone, and its analysis reports why.
  }
  return std::nullopt;
}

class JoinedSource final : public FrameSource {
 public:
  JoinedSource(std::vector<std::string> paths, std::vector<wire::FrameNumber>* starts)
      : paths_(std::move(paths)), starts_(starts) {}

  bool next(FrameBatch& batch) override {
    for (; index_ < paths_.size(); ++index_) {
      try {
        if (next_of_file(batch)) return true;
      } catch (const ReadError& error) {
        throw ReadError(paths_[index_] + ": " + error.what());
      }
      const SourceNotes own = file_->notes();
      notes_.dropped = std::max(notes_.dropped, own.dropped);  // dumpcap counts from the start of the series.
      for (const std::string& warning : own.warnings) notes_.warnings.push_back(paths_[index_] + ": " + warning);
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
    if (!file_->next(batch)) return false;
    if (begins) {
      const wire::Nanoseconds time = batch.frames.front().time;
      if (frames_ > 0 && !continues(first_, last_, time))
        throw ReadError(
            fmt::format("it begins before {} ends, so it does not continue it; for one run seen at "
                        "several points, use --taps",
                        paths_[index_ - 1]));
      first_ = time;
      before_file_ = frames_;
      if (starts_ != nullptr) starts_->push_back(frames_ + 1);
    }
    for (wire::Frame& frame : batch.frames) frame.number += before_file_;
    frames_ = batch.frames.back().number;
    last_ = batch.frames.back().time;
    return true;
  }

  std::vector<std::string> paths_;
  std::vector<wire::FrameNumber>* starts_;
  std::size_t index_ = 0;
  std::unique_ptr<FrameSource> file_;
  wire::FrameNumber frames_ = 0;
  wire::FrameNumber before_file_ = 0;
  wire::Nanoseconds first_ = 0;
  wire::Nanoseconds last_ = 0;
  SourceNotes notes_;
};

}  // namespace

bool continues(wire::Nanoseconds first, wire::Nanoseconds last, wire::Nanoseconds next) {
  // The queues of one NIC deliver packets slightly out of order.
  return next >= last - std::clamp<wire::Nanoseconds>((last - first) / 10, 0, wire::kSecond / 10);
}

std::string series_name(std::string_view path) {
  drop_suffix(path, {".gz", ".zst", ".lz4", ".xz", ".bz2"});
  std::string_view stem = path.substr(0, path.find_last_not_of(kDigits) + 1);  // tcpdump -C counts after the name.
  return std::string(without_time(drop_suffix(stem, {".pcap", ".pcapng", ".cap", ".dump"}) ? stem : path));
}

std::vector<std::vector<Input>> group_rotated(std::span<const Input> inputs) {
  std::map<std::string, std::size_t> members;
  for (const Input& input : inputs) ++members[series_name(input.path)];
  std::vector<std::multimap<wire::Nanoseconds, Input>> groups;
  std::map<std::optional<std::string>, std::size_t> group_of;
  for (const Input& input : inputs) {
    const std::string name = series_name(input.path);
    const bool in_series = members[name] > 1;
    const auto time = in_series || !input.from_folder ? first_time(input) : std::nullopt;
    const std::size_t group =
        time ? group_of.try_emplace(in_series ? std::optional(name) : std::nullopt, groups.size()).first->second
             : groups.size();
    if (group == groups.size()) groups.emplace_back();
    groups[group].emplace(time.value_or(0), input);
  }
  std::vector<std::vector<Input>> result(groups.size());
  for (std::size_t group = 0; group < groups.size(); ++group) {
    for (auto& [time, input] : groups[group]) result[group].push_back(std::move(input));
  }
  return result;
}

std::unique_ptr<FrameSource> open_joined(std::vector<std::string> paths, std::vector<wire::FrameNumber>* starts) {
  return std::make_unique<JoinedSource>(std::move(paths), starts);
}

}  // namespace rocescope::capture
