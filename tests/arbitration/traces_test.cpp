#include <fmt/core.h>
#include <gmock/gmock.h>

#include <boost/algorithm/string/replace.hpp>
#include <boost/json/parse.hpp>
#include <random>

#include "libdecode/arbitration/analyze.h"
#include "tests/arbitration/verdicts.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace rocescope::test {
namespace {

using arbitration::Group;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::string recorded_path() { return source_path("captures/warps-h200.csv"); }

const Group& recorded(std::string_view probe) {
  static const std::vector<Group> groups = arbitration::analyze_input({recorded_path()})->groups;
  return groups.at(std::ranges::find(groups, probe, &Group::name) - groups.begin());
}

const arbitration::CaseSummary& case_of(const Group& group, std::string_view name) {
  return group.cases.at(std::ranges::find(group.cases, name, &arbitration::CaseSummary::name) - group.cases.begin());
}

arbitration::FileResult analyze_text(const std::string& text) {
  const Scratch scratch;
  return *arbitration::analyze_input({scratch.write("trace.csv", text)});
}

Group group_of(const std::string& text) { return analyze_text(text).groups.at(0); }

TEST(RecordedTrace, NoWarpHasPriorityAndLoadsStall) {
  EXPECT_EQ(signs_of(recorded("baseline")), "-???+");
  EXPECT_EQ(signs_of(recorded("mixed")), "-???+");
  EXPECT_THAT(recorded("mixed").judgements[1].evidence, HasSubstr("about equal shares"));
  EXPECT_EQ(signs_of(recorded("banks")), "????+");
  EXPECT_EQ(signs_of(recorded("loads")), "???++");
  for (const char* probe : {"barrier", "divergence", "chains", "latency"})
    EXPECT_EQ(signs_of(recorded(probe)), "?????");

  const auto& mixed = case_of(recorded("mixed"), "heavy low ids");
  EXPECT_GT(mixed.overtakes, 100);
  EXPECT_EQ(mixed.overtakes, mixed.lighter_behind);
  EXPECT_GT(mixed.with_workload.end, 0.8);
  EXPECT_GT(case_of(recorded("baseline"), "together").fairness, 0.99);
  EXPECT_EQ(case_of(recorded("baseline"), "high ids first").with_id.start, -1);
}

TEST(RecordedTrace, TheBranchWithFewerThreadsRunsFirst) {
  for (const auto& [name, first] : {std::pair("if thread < 8", 0), std::pair("if thread >= 8", 0),
                                    std::pair("if thread < 24", 1), std::pair("if thread >= 24", 1)}) {
    EXPECT_EQ(case_of(recorded("divergence"), name).starts.lanes.front(), first) << name;
    EXPECT_EQ(case_of(recorded("divergence"), name).starts.stability, 1) << name;
  }
}

TEST(RecordedTrace, CostsAreWithin15PercentOfTheReference) {
  for (const auto& [probe, mode, cycles] :
       {std::tuple("chains", "add", 4), std::tuple("chains", "fma", 4), std::tuple("latency", "shared stride 1", 29),
        std::tuple("latency", "shared stride 32", 91), std::tuple("latency", "shared broadcast", 29),
        std::tuple("latency", "global 16 KiB", 40), std::tuple("latency", "global 4 MiB", 290),
        std::tuple("latency", "global 512 MiB", 660)}) {
    const auto& fits = recorded(probe).fits;
    const auto fit = std::ranges::find(fits, mode, &arbitration::Fit::mode);
    ASSERT_NE(fit, fits.end()) << mode;
    EXPECT_NEAR(fit->line->unit_cost, cycles, 0.15 * cycles) << mode;
  }
}

TEST(Fit, TurnsPublishedIterationCountsIntoLoopCosts) {
  const Group group = group_of(
      "case,id,mode,workload,start,end,iterations\n"
      "a8,0,add,8,0,10000000,55166\nf8,0,fma,8,0,10000000,55166\n"
      "a16,0,add,16,0,10000000,43769\nf16,0,fma,16,0,10000000,42983\n");
  EXPECT_NEAR(*group.fits.at(0).points.at(1).over_smallest, 0.26, 0.005);
  EXPECT_NEAR(*group.fits.at(1).points.at(1).over_smallest, 0.28, 0.005);
  EXPECT_FALSE(group.fits[0].line->errors);
  EXPECT_THAT(group.notes, ElementsAre(HasSubstr("at most 1.8%")));
}

// The first set of Anscombe's quartet, whose regression every statistics text gives.
TEST(Fit, MatchesAKnownRegression) {
  const double sizes[] = {10, 8, 13, 9, 11, 14, 6, 4, 12, 7, 5};
  const double costs[] = {8.04, 6.95, 7.58, 8.81, 8.33, 9.96, 7.24, 4.26, 10.84, 4.82, 5.68};
  arbitration::FitSums sums;
  for (std::size_t index = 0; index < std::size(sizes); ++index) sums.add(sizes[index], costs[index]);
  const arbitration::Fit::Line line = *sums.fit("").line;
  EXPECT_NEAR(line.overhead, 3.000, 0.001);
  EXPECT_NEAR(line.unit_cost, 0.500, 0.001);
  EXPECT_NEAR(line.errors->overhead, 1.125, 0.001);
  EXPECT_NEAR(line.errors->unit_cost, 0.118, 0.001);
  EXPECT_NEAR(line.errors->residual, 1.237, 0.001);
}

TEST(Order, RanksTiesAndFairness) {
  const auto summary = group_of("id,start,end,workload\n5,0,40,40\n6,1,21,20\n7,1,31,30\n8,3,13,30\n").cases.at(0);
  EXPECT_THAT(summary.ends.lanes, ElementsAre(3, 1, 2, 0));
  EXPECT_NEAR(*summary.with_id.end, -0.8, 1e-9);
  EXPECT_NEAR(*summary.with_id.start, 4.5 / std::sqrt(5 * 4.5), 1e-9);
  EXPECT_NEAR(*summary.fairness, 36.0 / (4 * 12), 1e-9);
  EXPECT_FALSE(summary.ends.stability);
}

// Each row is repeated in that many runs, whose number goes in front.
std::string repeated(unsigned runs, std::initializer_list<std::string_view> rows) {
  std::string text;
  for (unsigned run = 0; run < runs; ++run) {
    for (const std::string_view row : rows) text += fmt::format("{},{}\n", run, row);
  }
  return text;
}

TEST(Schedulers, ALaneThatWasDelayedHadNoPriority) {
  const auto signs = [](unsigned runs) {
    return signs_of(group_of("run,id,start,end\n99,0,0,1000\n" + repeated(runs, {"0,0,1500", "1,0,2000"})));
  };
  EXPECT_EQ(signs(5), "-???+");
  EXPECT_EQ(signs(4), "?????");
}

TEST(Schedulers, LanesThatTakeAsLongAloneDoNotCompete) {
  EXPECT_EQ(signs_of(group_of("run,id,start,end\na,0,0,1000\nb,1,0,2000\n" + repeated(9, {"0,0,1000", "1,0,2000"}))),
            "???\?-");
  EXPECT_EQ(signs_of(group_of("run,case,id,mode,start,end\n0,a,0,add,0,400\n0,d,0,div,0,800\n" +
                              repeated(9, {"x,0,add,0,400", "x,1,div,0,800", "y,0,div,0,800", "y,1,add,0,400"}))),
            "???\?-");
}

TEST(Schedulers, IterationsAreWork) {
  const std::string head = "run,id,start,end,iterations\n";
  EXPECT_EQ(signs_of(group_of(head + repeated(9, {"0,0,700,100", "1,0,1400,200", "2,0,2100,300"}))), "?????");
  const Group starved = group_of(head + "a,0,0,1000000,14000\n" + repeated(9, {"0,0,1000000,14000", "1,0,1000000,10"}));
  EXPECT_EQ(signs_of(starved).back(), '+');
  EXPECT_NEAR(*starved.cases.at(0).fairness, 0.5, 0.01);
}

TEST(Schedulers, AColumnMayNameThem) {
  const std::string rows = "a,0,0,100,a\n" + repeated(9, {"0,0,300,a", "1,0,300,a", "2,0,100,b", "3,0,300,a"});
  EXPECT_EQ(policies_of(group_of("run,id,start,end,scheduler\n" + rows)), "-??");
  EXPECT_THAT(group_of("run,id,start,end,other\n" + rows).judgements[0].evidence, HasSubstr("A scheduler column"));
}

TEST(Schedulers, AnOrderThatHoldsOnlyWithinSubsetsShowsThem) {
  std::mt19937 random(1);
  std::string apart = "run,id,start,end\n";
  std::string noisy = apart;
  for (unsigned run = 0; run < 20; ++run) {
    const std::array offsets{random() % 1000, random() % 1000, random() % 1000, random() % 1000};
    for (unsigned id = 0; id < 16; ++id) {
      apart += fmt::format("{},{},0,{}\n", run, id, 1000 + offsets.at(id % 4) + id);
      noisy += fmt::format("{},{},0,{}\n", run, id, 1000 + random() % 400 + 100 * id);
    }
  }
  EXPECT_EQ(group_of(apart).cases.at(0).ends.partitions, 4);
  EXPECT_EQ(group_of(noisy).cases.at(0).ends.partitions, 0);
}

TEST(TraceFile, ClocksOfDifferentGroupsAreNeverCompared) {
  const Group group = group_of("group,id,start,end\nsm0,0,0,10\nsm1,1,5,15\n");
  EXPECT_THAT(group.judgements[0].evidence, HasSubstr("one lane"));
}

TEST(TraceFile, GivesTheSameResultHoweverItWasSaved) {
  const Scratch scratch;
  const std::string clean =
      "# unit: ns\nrun,case,id,start,end\n0,one,0,0,100\n" + repeated(9, {"all,0,0,200", "all,1,0,200"});
  const auto report = [&](const std::string& text) {
    return rocescope({"arbitration", "-"}, scratch.write("t", text)).out;
  };
  const std::string want = report(clean);
  ASSERT_THAT(want, HasSubstr("ruled out fixed_priority"));
  using boost::replace_all_copy;
  for (const std::string& saved :
       {"\xEF\xBB\xBF" + replace_all_copy(clean, "\n", "\r\n"), replace_all_copy(clean, "\n", "\r"),
        "\n" + replace_all_copy(clean, "\n", "\n\n"), replace_all_copy(clean, ",", ";"),
        replace_all_copy(clean, ",", "\t"), replace_all_copy(clean, ",", " , "),
        replace_all_copy(clean, "\n", ",,\n") + ",,,,,\n", replace_all_copy(clean, "all,", "\"all\","),
        replace_all_copy(clean, "3,all,", "3,all\u00A0,"), "My warps\n" + replace_all_copy(clean, "start,", "Start,"),
        clean.substr(0, clean.size() - 1), run({"gzip", "-c", scratch.write("plain", clean)}).out})
    EXPECT_EQ(report(saved), want) << saved.substr(0, 60);
}

TEST(TraceFile, QuotedFieldsKeepTheirText) {
  const Group group = group_of("id,start,end,case\n0,1,2,\"5\"\" disk, a\"\n0,1,2,\"two\r\nlines\"\n0,1,2,3\" b\n");
  EXPECT_EQ(group.cases.at(0).name, "5\" disk, a");
  EXPECT_EQ(group.cases.at(1).name, "two lines");
  EXPECT_EQ(group.cases.at(2).name, "3\" b");
}

TEST(TraceFile, KeepsNanosecondsSince1970Exact) {
  const auto medians = group_of(
                           "id,start,end\n0,1700000000000000001,1700000000000000004\n"
                           "1,1700000000000000002,1700000000000000003\n")
                           .cases.at(0)
                           .medians;
  EXPECT_EQ(medians.at(0).duration(), 3);
  EXPECT_EQ(medians.at(1).start, 1);
}

TEST(TraceFile, ErrorsNameTheLine) {
  const std::string head = "id,start,end\r\n0,1,2\r\n";
  const std::pair<std::string, const char*> cases[] = {
      {head + "1,x,2", "line 3: start is 'x'"},
      {head + "1,nan,2", "line 3: start is 'nan'"},
      {head + "1,1e-320,2", "line 3: start is '1e-320'"},
      {head + "1,,2", "line 3: start is ''"},
      {head + "1.5,1,2", "line 3: id is '1.5'"},
      {head + "\r\n1,5,2", "line 4: end is '2', and must be no earlier"},
      {head + "-1,1,2", "line 3: id is '-1', and must be a whole number"},
      {head + "1,1,\"2\n2,1,2\n", "line 3: a quote is opened and not closed"},
      {"id,start\n0,1\n", "line 1: the header lacks the column end"},
      {head + "1,5", "line 3: it has 2 fields"},
      {head + "0,3,4", "line 3: id 0 is on line 2 too"},
      {head + std::string(100'000, '1'), "line 3: it is longer"},
      {"id,start,end,iterations\n0,1,2,0", "line 2: iterations"},
      {"id;start;end\n0;1.234;2.345", "line 2: start is '1.234'"},
      {"id,start,end,end\n", "line 1: two columns"},
      {"id,start,end\n", "no records"},
      {"# schema: 2\n" + head, "line 1: schema 2"},
      {"# a comment\nlane,from,to\n0,1,2\n", "line 2: neither a capture nor a trace"},
      {"", "empty"},
  };
  for (const auto& [text, want] : cases) EXPECT_THAT(analyze_text(text).error.value_or(""), HasSubstr(want));
}

TEST(Command, ReportsGroupsAsJsonAndGoesOnAfterABadFile) {
  const Scratch scratch;
  ASSERT_EQ(rocescope({"simulate", "fixed_priority", "-o", scratch.path("run")}).status, 0);
  const std::string bad = scratch.write("bad.csv", "id,start,end\n0,x,1\n");
  const Finished done = rocescope({"arbitration", "-f", "json", bad, scratch.path("run"), recorded_path()});
  EXPECT_EQ(done.status, 2);
  EXPECT_THAT(done.err, HasSubstr(bad + ": line 2: "));
  const boost::json::value report = boost::json::parse(done.out);
  EXPECT_EQ(report.at("files").as_array().size(), 4);
  EXPECT_EQ(report.at("groups").as_array().size(), 2 + 2 + 8);
  EXPECT_EQ(report.at_pointer("/groups/3/name"), "192.0.2.2");
  EXPECT_EQ(report.at_pointer("/groups/3/hypotheses/fixed_priority"), "supported");
  EXPECT_EQ(report.at_pointer("/groups/3/hypotheses/round_robin"), "ruled_out");
  EXPECT_EQ(report.at_pointer("/groups/4/hypotheses/ready_first"), "undecided");
}

TEST(Command, KeepsUsersTextAsText) {
  const Scratch scratch;
  const std::string trace = scratch.write("<i>.csv",
                                          "# unit: <i>\n# device: <i>\nprobe,case,mode,id,start,end\n"
                                          "<i>,<i>,<i>\x1b,0,0,5\n<i>,<i>,b,1,6,9\n");
  const std::string html = rocescope({"arbitration", "-f", "html", trace}).out;
  EXPECT_THAT(html, testing::AllOf(HasSubstr("<rect"), HasSubstr("&lt;i&gt;"), Not(HasSubstr("<i>"))));
  EXPECT_THAT(rocescope({"arbitration", trace}).out, testing::AllOf(HasSubstr("<i>\\x1"), Not(HasSubstr("\x1b"))));
}

TEST(Command, PrintsTiesRoundTicksAndNoEmptyFit) {
  const Scratch scratch;
  const std::string trace = scratch.write(
      "t.csv",
      "run,mode,id,start,end,workload\n0,m,0,0,937,1\n0,m,1,0,937,1\n0,m,2,0,50,1\n1,m,0,0,9,1\n2,m,0,0,5,2\n");
  EXPECT_THAT(rocescope({"arbitration", trace}).out, HasSubstr("a line would mean nothing"));
  const std::string tied = scratch.write("u.csv", "mode,id,start,end\nm,0,0,937\nm,1,0,937\nm,2,0,50\n");
  EXPECT_THAT(rocescope({"arbitration", tied}).out, testing::AllOf(HasSubstr("a tie"), HasSubstr("2 0 = 1")));
  EXPECT_THAT(rocescope({"arbitration", "-f", "html", tied}).out,
              testing::AllOf(HasSubstr(">500 ticks<"), Not(HasSubstr(">m</b>"))));
}

TEST(Command, NeverOverwritesATraceInAFolder) {
  const Scratch scratch;
  const std::string text = "id,start,end\n0,1,2\n";
  const std::string trace = scratch.write("trace.csv", text);
  EXPECT_EQ(rocescope({"arbitration", scratch.folder(), "-o", trace}).status, 2);
  EXPECT_EQ(read_file(trace), text);
}

TEST(Gpuprobe, SaysSoWhereThereIsNoGpu) {
  if (!std::filesystem::exists(program_path("gpuprobe"))) GTEST_SKIP() << "CMake found no CUDA compiler";
  const Finished done = run({"env", "CUDA_VISIBLE_DEVICES=", program_path("gpuprobe")});
  EXPECT_EQ(done.status, 2);
  EXPECT_EQ(done.out, "");
  EXPECT_THAT(done.err, HasSubstr("no usable NVIDIA GPU"));
  EXPECT_THAT(run({program_path("gpuprobe"), "--warps", "33"}).err, HasSubstr("from 2 to 32"));
}

}  // namespace
}  // namespace rocescope::test
