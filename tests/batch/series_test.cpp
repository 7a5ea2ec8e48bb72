#include <gmock/gmock.h>

#include "libdecode/session/analyze.h"
#include "tests/support/files.h"
#include "tests/support/lab.h"
#include "tests/support/process.h"
#include "tests/support/recording.h"

namespace rocescope::test {
namespace {

using result::State;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
namespace fs = std::filesystem;

class Series : public testing::Test {
 protected:
  // Deals a real failure evenly into these files, in order. An empty name loses its share.
  void rotate(const std::vector<std::string>& names) const {
    for (const fs::path& old : sorted_entries(scratch.folder())) fs::remove(old);
    const auto edge = [&](std::size_t index) {
      return whole.begin() + static_cast<std::ptrdiff_t>(index * whole.size() / names.size());
    };
    for (std::size_t index = 0; index < names.size(); ++index) {
      if (!names[index].empty()) save({edge(index), edge(index + 1)}, scratch.path(names[index]));
    }
  }

  result::Report joined() const {
    const std::vector<std::string> folder{scratch.folder()};
    return session::analyze_batch(capture::find_inputs(folder), true, {}, {}, {}).report;
  }

  // How many files each capture has; "!" marks an error.
  std::string shape() const {
    std::string text;
    for (const result::CaptureReport& capture : joined().captures)
      text += (text.empty() ? "" : " ") + std::to_string(capture.files.size()) + (capture.error ? "!" : "");
    return text;
  }

  Finished analyze_folder() const { return rocescope({"analyze", scratch.folder()}); }

  Scratch scratch;
  Recording whole = load(lab_case("s1_dead_write").requester);
};

TEST_F(Series, NamesAMissingFileAndDrawsNothingFromTheGap) {
  rotate({"n.pcap0", "", "n.pcap2"});
  const Finished result = rocescope({"analyze", "--join", scratch.folder()});
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.err, HasSubstr("n.pcap1: missing"));
  EXPECT_THAT(result.out, AllOf(HasSubstr("series_broken"), Not(HasSubstr("S2 PSN hole (likely)")),
                                Not(HasSubstr("never_reachable")), Not(HasSubstr("look rotated"))));
  EXPECT_THAT(rocescope({"timeline", "--join", scratch.folder()}).out,
              AllOf(HasSubstr("S1"), Not(HasSubstr("never_reachable"))));
}

TEST_F(Series, ResendsThatAHoleCutsOffAreNoFailure) {
  std::size_t reopened = 0;
  for (const LabCase& each : lab_cases()) {
    const result::CaptureReport truth = session::analyze_file(each.requester, {});
    if (truth.count(State::kFailed) > 0 || truth.count(State::kRecovered) == 0 || truth.packets > 200) continue;
    const Recording all = load(each.requester);
    for (auto cut = all.begin() + 1; cut + 1 < all.end(); ++cut) {
      if (analyze(Recording(all.begin(), cut)).count(State::kFailed) == 0) continue;
      save({all.begin(), cut}, scratch.path("n.pcap"));
      save({all.back()}, scratch.path("n.pcap2"));
      EXPECT_EQ(joined().captures.at(0).count(State::kFailed), 0) << each.name << " " << cut - all.begin();
      ++reopened;
    }
  }
  EXPECT_GT(reopened, 0);
}

TEST_F(Series, NoFindingSaysThatAQpFailedWhereItsFilesBreakOff) {
  whole = load(lab_case("s1_dead_from_start").requester);
  save(whole, scratch.path("n.pcap"));
  const std::vector<std::string> command{"analyze", "--join", "-f", "json", scratch.folder()};
  ASSERT_THAT(rocescope(command).out, HasSubstr("The QP failed"));
  whole.back().time += kSecond;
  save({whole.back()}, scratch.path("n.pcap2"));
  EXPECT_THAT(rocescope(command).out, AllOf(HasSubstr("The files break off"), Not(HasSubstr("The QP failed")),
                                            Not(HasSubstr(R"("severity":"error")"))));
}

TEST_F(Series, ReadsHolesFromEveryKindOfName) {
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases{
      {{"n.pcap", "n.pcap1", "n.pcap2"}, "3"},
      {{"n.pcap", "", "n.pcap2", "n.pcap3"}, "1 1! 2"},
      {{"n.pcap09", "n.pcap10", "n.pcap00"}, "3"},
      {{"n.pcap2", "n.pcap3", "", "n.pcap1"}, "2 1! 1"},
      {{"n.pcap08", "", "n.pcap00"}, "1 1! 1"},
      {{"n.pcap3", "n.pcap4", "n.pcap"}, "2 1"},
      {{"n_00007_20270101120000.pcapng", "", "n_00009_20270101120002.pcapng"}, "1 1! 1"},
      {{"n_99999_20270101120000.pcapng", "n_00000_20270101120009.pcapng"}, "2"},
      {{"n_20270101120000_00001.pcapng", "n_20270101120009_00002.pcapng"}, "2"},
      {{"n-20270131-2358.pcap", "n-20270131-2359.pcap", "n-20270201-0000.pcap"}, "3"},
      {{"n-20270131-2358.pcap", "n-20270131-2359.pcap", "", "n-20270201-0001.pcap"}, "2 1"},
      {{"n-1798804800.pcap", "", "n-1798804920.pcap", "n-1798804981.pcap"}, "1 2"},
      {{"n-1798804800.pcap", "n-1798804801.pcap", "n-1798804805.pcap", "n-1798804814.pcap"}, "4"},
      {{"n-1798804800.pcap", "n-1798804800.pcap1", "n-1798804860.pcap", "", "n-1798804860.pcap2"}, "3 1! 1"}};
  for (const auto& [names, expected] : cases) {
    rotate(names);
    EXPECT_EQ(shape(), expected) << testing::PrintToString(names);
  }
}

TEST_F(Series, AFileWithoutPacketsIsNoHole) {
  rotate({"n.pcap0", "n.pcap2"});
  scratch.write("n.pcap1", read_file(scratch.path("n.pcap0")).substr(0, 24));
  EXPECT_EQ(shape(), "2 1");
}

TEST_F(Series, LeavesOutCopiesWhicheverIsHalfMade) {
  for (const char* half : {"n.pcap1", "n.pcap1.gz"}) {
    for (const std::size_t size : {0, 10, 3000}) {
      rotate({"n.pcap", "n.pcap1", "n.pcap2"});
      fs::copy(scratch.path("n.pcap1"), scratch.path("n.pcap1.gz"));
      fs::resize_file(scratch.path(half), std::min<std::size_t>(size, fs::file_size(scratch.path(half)) / 2));
      const result::Report report = joined();
      ASSERT_EQ(report.captures.size(), 1) << half << size;
      EXPECT_EQ(report.captures[0].packets, whole.size());
      EXPECT_EQ(report.captures[0].count(State::kFailed), 1);
      EXPECT_THAT(report.captures[0].warnings, ElementsAre(HasSubstr(std::string(half) + " is left out")));
    }
  }
}

TEST_F(Series, GoesOnAfterDamageACutAndAnOverlap) {
  const std::vector<std::string> names{"n.pcap", "n.pcap1", "n.pcap2", "n.pcap3"};
  rotate(names);
  const std::string second = read_file(scratch.path("n.pcap1"));
  scratch.write("n.pcap1", second + std::string(40, '\xff'));
  EXPECT_EQ(shape(), "2! 2");
  scratch.write("n.pcap1", second.substr(0, second.size() - 5));
  EXPECT_EQ(shape(), "2 2");
  scratch.write("n.pcap1", std::string(40, '\0'));
  EXPECT_EQ(shape(), "1 2 1!");

  const LabCase& run = lab_cases().front();
  const Finished result = rocescope({"analyze", "--join", run.requester, run.responder});
  EXPECT_THAT(result.err, HasSubstr("use --taps"));
  EXPECT_THAT(result.out, AllOf(HasSubstr("2 captures"), Not(HasSubstr("pcap + "))));
}

TEST_F(Series, ExtractAndTimelineJoinToo) {
  rotate({"n.pcap2", "n.pcap0", "n.pcap1"});
  const std::string original = lab_case("s1_dead_write").requester;
  fs::copy(source_path("captures/healthy-mixed.pcap"), scratch.path("another.pcap"));
  const Finished timeline = rocescope({"timeline", "--join", scratch.folder()});
  EXPECT_EQ(timeline.out, rocescope({"timeline", original}).out);
  EXPECT_THAT(timeline.err, HasSubstr("of 2 captures, taking"));
  const Scratch out;
  ASSERT_EQ(rocescope({"extract", "--join", scratch.folder(), "-o", out.path("a")}).status, 0);
  ASSERT_EQ(rocescope({"extract", original, "-o", out.path("b")}).status, 0);
  EXPECT_TRUE(read_file(out.path("a")) == read_file(out.path("b")));
  EXPECT_EQ(rocescope({"extract", "--join", scratch.folder(), "--frame", "3", "-o", out.path("c")}).status, 2);
}

using Folder = Series;

TEST_F(Folder, AFileNamedLikeACaptureMustBeOne) {
  for (const char* name : {"node2.pcap", "node2.pcapng.gz", "node2.cap07", "n_00001_20270101120000.pcapng"}) {
    for (const std::size_t zeros : {0, 4096}) {
      rotate({"node1.pcap"});
      scratch.write(name, std::string(zeros, '\0'));
      const Finished result = analyze_folder();
      EXPECT_EQ(result.status, 2) << name;
      EXPECT_THAT(result.err, HasSubstr(name));
    }
  }
}

TEST_F(Folder, OnlyTheNewestFileOfARingMayBeEmpty) {
  rotate({"n.pcap2", "n.pcap0"});
  scratch.write("._n.pcap2", "from macOS");
  const std::string empty = scratch.write("n.pcap1", "");
  EXPECT_EQ(analyze_folder().status, 0);
  EXPECT_EQ(shape(), "2");
  fs::last_write_time(empty, fs::last_write_time(empty) - std::chrono::hours(1));
  EXPECT_EQ(analyze_folder().status, 2);
}

TEST_F(Folder, WithoutACaptureIsAnError) {
  EXPECT_EQ(analyze_folder().status, 2);
  scratch.write("notes.txt", "a note");
  EXPECT_THAT(analyze_folder().err, HasSubstr("the folder holds no capture"));
  scratch.write("in/trace", read_file(source_path("captures/s8-rkey.pcap")));
  EXPECT_EQ(rocescope({"analyze", scratch.path("in"), scratch.folder()}).status, 0);
}

}  // namespace
}  // namespace rocescope::test
