#include "libdecode/capture/series.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/crc.hpp>
#include <map>
#include <set>

#include "libdecode/base/text.h"
#include "libdecode/capture/error.h"
#include "libdecode/capture/file_name.h"
#include "libdecode/capture/reader.h"

namespace rocescope::capture {
namespace {

struct Member {
  const Input* input;
  FileName name;
  std::optional<Nanoseconds> first_time;
  bool idle = false;  // A sound capture of no packets.
  std::vector<std::string> copies;
  bool is_copy = false;
};
using Members = std::vector<Member*>;

void look_into(Member& member) {
  if (!member.input->error.empty()) return;
  try {
    const auto source = open_capture(member.input->path);
    FrameBatch batch;
    if (source->next(batch)) member.first_time = batch.frames.front().time;
    member.idle = !member.first_time && source->notes().warnings.empty();
  } catch (const ReadError&) {
    // It stays alone, and its analysis reports why.
  }
}

// How many frames can be read, up to `most`, and their checksum.
std::pair<std::uint64_t, std::uint32_t> digest(const Member& member, std::uint64_t most = UINT64_MAX) {
  std::uint64_t frames = 0;
  boost::crc_32_type sum;
  try {
    const auto source = open_capture(member.input->path);
    for (FrameBatch batch; frames < most && source->next(batch);) {
      for (const wire::Frame& frame : std::span(batch.frames).first(std::min(batch.frames.size(), most - frames))) {
        sum.process_bytes(&frame.time, sizeof frame.time);
        sum.process_bytes(&frame.wire_length, sizeof frame.wire_length);
        ++frames;
      }
    }
  } catch (const ReadError&) {
    // A half-made copy counts for as far as it goes.
  }
  return {frames, sum.checksum()};
}

void set_aside(Member& copy, Member& original) {
  copy.is_copy = true;
  original.copies.push_back(copy.input->path);
  std::ranges::move(copy.copies, std::back_inserter(original.copies));
}

// The files that have packets, by time, without those that only repeat another.
Members in_order(const Members& members) {
  Members timed;
  std::ranges::copy_if(members, std::back_inserter(timed),
                       [](const Member* each) { return each->first_time.has_value(); });
  std::ranges::stable_sort(timed, {},
                           [](const Member* each) { return std::pair(each->first_time, each->name.number()); });
  Members kept;
  for (Member* next : timed) {
    if (!kept.empty() && kept.back()->first_time == next->first_time) {
      const auto ours = digest(*kept.back());
      const auto theirs = digest(*next);
      const bool longer = theirs.first > ours.first;
      if (longer ? digest(*next, ours.first) == ours : digest(*kept.back(), theirs.first) == theirs) {
        if (longer) std::swap(next, kept.back());
        set_aside(*next, *kept.back());
        continue;
      }
    }
    kept.push_back(next);
  }
  // A compressor may not have written a whole packet yet.
  for (Member* each : members) {
    if (each->first_time || each->idle || !each->input->error.empty()) continue;
    const auto twin =
        std::ranges::find(kept, each->name.uncompressed, [](const Member* other) { return other->name.uncompressed; });
    if (twin != kept.end()) set_aside(*each, **twin);
  }
  return kept;
}

// Reads from the names of one series whether a file follows another.
class Names {
 public:
  explicit Names(const Members& members) {
    for (const Member* each : members) {
      bool& idle = idle_by_number_[each->name.time].try_emplace(each->name.number(), true).first->second;
      idle = idle && each->idle;
      if (const auto seconds = each->name.seconds(); seconds && (each->first_time || each->idle))
        times_.insert(*seconds);
    }
    std::vector<std::int64_t> steps;
    for (auto at = times_.begin(); at != times_.end() && std::next(at) != times_.end(); ++at)
      steps.push_back(*std::next(at) - *at);
    std::ranges::sort(steps);
    // tcpdump -G opens a file only when a packet comes, so sparse traffic makes steps that tell nothing.
    if (steps.size() >= 2 && steps[(steps.size() - 1) / 2] <= steps.front() + slack(steps.front()))
      step_ = steps.front();
  }

  void link(const Member& before, const Member& after, SeriesFile& file) const {
    const FileName& from = before.name;
    const FileName& to = after.name;
    if (from.time != to.time) {
      if (to.number() != 0 && !idle_by_number_.at(to.time).contains(0)) {
        file.hole = fmt::format("The files before {} are missing.", after.input->path);
      } else if (missed_step(before, after)) {
        file.hole =
            fmt::format("A file was begun every {}, but none between {} and {}: one is missing, or no packet came.",
                        duration_text(step_ * kSecond), before.input->path, after.input->path);
      }
      return;
    }
    if (from.counter.empty() && to.counter.empty()) return;
    const std::map<std::uint64_t, bool>& files = idle_by_number_.at(from.time);
    // A ring wraps after its highest number, which tcpdump does not pad.
    const bool wraps = to.number() < from.number() && !to.counter.empty();
    const std::uint64_t highest = files.rbegin()->first;
    const bool full_width = std::to_string(highest).size() >= from.counter.size();
    const std::uint64_t ring = from.by_dumpcap ? kDumpcapRing : (wraps && full_width ? highest + 1 : UINT64_MAX);
    std::uint64_t next = (from.number() + 1) % ring;
    for (std::size_t tries = files.size(); tries > 0 && files.contains(next) && files.at(next); --tries)
      next = (next + 1) % ring;
    file.counted_on = next == to.number();
    if (file.counted_on) return;
    file.hole = fmt::format("The next file in time is {}, where {} was due.", after.input->path, from.sibling(next));
    // A count that starts again is a new run of the capture tool.
    const bool restarts = to.counter.empty() || (from.by_dumpcap && to.number() <= 1);
    if (!restarts && to.number() != from.number() && !files.contains(next)) file.missing = from.sibling(next);
  }

 private:
  static constexpr std::uint64_t kDumpcapRing = 100'000;

  static std::int64_t slack(std::int64_t step) { return step / 4; }

  bool missed_step(const Member& before, const Member& after) const {
    constexpr std::int64_t kHour = 3600;
    const auto from = before.name.seconds();
    const auto to = after.name.seconds();
    if (step_ == 0 || !from || !to) return false;
    const std::int64_t passed = (after.first_time.value_or(0) - before.first_time.value_or(0)) / kSecond;
    if (std::abs(*to - *from - kHour - passed) <= slack(step_) + 1 && passed < 2 * step_)
      return false;  // Summer time began.
    for (auto at = times_.find(*from); at != times_.end() && *at < *to; ++at) {
      if (*std::next(at) - *at >= 2 * step_ - slack(step_)) return true;
    }
    return false;
  }

  std::map<std::string_view, std::map<std::uint64_t, bool>> idle_by_number_;  // For each time of tcpdump -G.
  std::set<std::int64_t> times_;
  std::int64_t step_ = 0;  // 0 unless the times are regular.
};

Series series_of(const Members& members, bool one_name) {
  const Names names(members);
  Series series;
  const Member* before = nullptr;
  for (const Member* each : in_order(members)) {
    series.push_back({*each->input, each->copies});
    if (one_name && before != nullptr) names.link(*before, *each, series.back());
    before = each;
  }
  return series;
}

}  // namespace

std::vector<Series> group_rotated(std::span<const Input> inputs) {
  std::vector<Member> all;
  all.reserve(inputs.size());
  std::map<std::string_view, Members> by_name;
  for (const Input& input : inputs) {
    Member& member = all.emplace_back(Member{&input, FileName(input.path)});
    by_name[member.name.series].push_back(&member);
  }
  std::vector<Series> places(all.size());
  const auto join = [&](const Members& members, bool one_name) {
    for (Member* each : members) look_into(*each);
    const auto first = std::ranges::find_if(members, [](const Member* each) { return each->first_time.has_value(); });
    if (first != members.end()) places[static_cast<std::size_t>(*first - all.data())] = series_of(members, one_name);
  };
  Members named;
  for (Member& member : all) {
    const Members& members = by_name[member.name.series];
    if (members.size() == 1 && !member.input->from_folder) named.push_back(&member);
    if (members.size() > 1 && members.front() == &member) join(members, true);
  }
  join(named, false);
  for (std::size_t index = 0; index < all.size(); ++index) {
    if (!all[index].first_time && !all[index].is_copy) places[index] = {{inputs[index]}};
  }
  std::erase_if(places, [](const Series& series) { return series.empty(); });
  return places;
}

}  // namespace rocescope::capture
