#include <fmt/core.h>
#include <gmock/gmock.h>

#include <boost/algorithm/string/replace.hpp>
#include <boost/json/parse.hpp>
#include <numeric>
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

TEST(RecordedTrace, WarpsShareEquallyAndStallsDecideTheRest) {
  EXPECT_EQ(signs_of(recorded("baseline")), "-???+");
  EXPECT_EQ(signs_of(recorded("mixed")), "-+??+");
  for (const char* probe : {"banks", "loads"}) EXPECT_EQ(signs_of(recorded(probe)), "???++") << probe;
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

// Schedulers that issue one step a tick, to the warps whose ids are alike modulo their number.
struct Machine {
  enum Policy : std::uint8_t { kLowId, kHighId, kRotating, kOldest };

  Policy policy;
  unsigned schedulers = 4;
  unsigned warps = 16;
  bool mixed = false;
  bool start_in_id_order = false;
  unsigned runs = 12;

  std::string trace() const {
    std::mt19937 random(1);
    std::string text = "case,run,id,start,end,workload\nalone,0,0,0,800,800\n";
    for (unsigned run = 0; run < runs; ++run) {
      std::vector<unsigned> starts(warps);
      std::iota(starts.begin(), starts.end(), 0);
      if (!start_in_id_order) std::ranges::shuffle(starts, random);
      for (unsigned scheduler = 0; scheduler < schedulers; ++scheduler) text += issue(run, scheduler, starts);
    }
    return text;
  }

  std::string issue(unsigned run, unsigned scheduler, const std::vector<unsigned>& starts) const {
    const auto steps = [&](unsigned id) { return mixed && (id < warps / 2) == (run % 2 == 0) ? 200U : 800U; };
    std::vector<unsigned> done(warps);
    std::vector<unsigned> last(warps);
    std::string text;
    for (unsigned tick = 1; tick < 900 * warps / schedulers + 900; ++tick) {
      std::pair<unsigned, unsigned> best{UINT32_MAX, 0};
      for (unsigned id = scheduler; id < warps; id += schedulers) {
        const std::array<unsigned, 4> ranks{id, warps - id, last[id], starts[id]};
        if (starts[id] < tick && done[id] < steps(id)) best = std::min(best, {ranks.at(policy), id});
      }
      const unsigned id = best.second;
      if (best.first == UINT32_MAX) continue;
      last[id] = tick;
      if (++done[id] == steps(id)) text += fmt::format("all,{},{},{},{},{}\n", run, id, starts[id], tick, steps(id));
    }
    return text;
  }
};

TEST(Schedulers, EachIsRecognised) {
  for (const auto& [schedulers, warps] : {std::pair(1U, 4U), std::pair(1U, 8U), std::pair(4U, 16U)}) {
    for (const auto& [policy, want] : {std::pair(Machine::kLowId, "+--"), std::pair(Machine::kHighId, "+--"),
                                       std::pair(Machine::kOldest, "--+"), std::pair(Machine::kRotating, "-??")})
      EXPECT_EQ(policies_of(group_of(Machine{policy, schedulers, warps}.trace())), want) << warps << " " << +policy;
    EXPECT_EQ(policies_of(group_of(Machine{Machine::kRotating, schedulers, warps, true}.trace())), "-+?") << warps;
  }
}

TEST(Schedulers, NoneIsMistakenForAnother) {
  constexpr std::array<std::size_t, 4> kTruth{0, 0, 1, 2};
  for (const Machine::Policy policy : {Machine::kLowId, Machine::kHighId, Machine::kRotating, Machine::kOldest}) {
    for (const unsigned schedulers : {1U, 2U, 4U}) {
      for (const unsigned warps : {2U, 3U, 4U, 6U, 8U}) {
        for (const bool mixed : {false, true}) {
          const std::string policies = policies_of(group_of(Machine{policy, schedulers, warps, mixed}.trace()));
          SCOPED_TRACE(fmt::format("policy {}, {} schedulers, {} warps, mixed {}", +policy, schedulers, warps, mixed));
          EXPECT_NE(policies[kTruth[policy]], '-');
          EXPECT_THAT(policies.find('+'), testing::AnyOf(std::string::npos, kTruth[policy]));
        }
      }
    }
  }
}

TEST(Schedulers, WeakEvidenceDecidesNothing) {
  EXPECT_EQ(policies_of(group_of(Machine{.policy = Machine::kLowId, .start_in_id_order = true}.trace())), "?-?");
  EXPECT_EQ(signs_of(group_of(Machine{.policy = Machine::kLowId, .runs = 4}.trace())), "?????");
  EXPECT_EQ(signs_of(group_of(Machine{.policy = Machine::kLowId, .warps = 4}.trace())), "???\?-");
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
  const std::string clean = "# unit: ns\n" + Machine{Machine::kOldest}.trace();
  const auto report = [&](const std::string& text) {
    return rocescope({"arbitration", "-"}, scratch.write("t", text)).out;
  };
  const std::string want = report(clean);
  ASSERT_THAT(want, HasSubstr("supported ready_first"));
  using boost::replace_all_copy;
  for (const std::string& saved :
       {"\xEF\xBB\xBF" + replace_all_copy(clean, "\n", "\r\n"), replace_all_copy(clean, "\n", "\r"),
        "\n" + replace_all_copy(clean, "\n", "\n\n"), replace_all_copy(clean, ",", ";"),
        replace_all_copy(clean, ",", "\t"), replace_all_copy(clean, ",", " , "),
        replace_all_copy(clean, "\n", ",,\n") + ",,,,,\n", replace_all_copy(clean, "all,", "\"all\","),
        "My warps\n" + replace_all_copy(clean, "start,", "Start,"), clean.substr(0, clean.size() - 1),
        run({"gzip", "-c", scratch.write("plain", clean)}).out})
    EXPECT_EQ(report(saved), want) << saved.substr(0, 60);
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
      {head + "1,5", "line 3: it has 2 fields"},
      {head + "0,3,4", "line 3: id 0 is on line 2 too"},
      {head + std::string(100'000, '1'), "line 3: it is longer"},
      {"id,start,end,iterations\n0,1,2,0", "line 2: iterations"},
      {"id;start;end\n0;1.234;2.345", "line 2: start is '1.234'"},
      {"id,start,end,end\n", "line 1: two columns"},
      {"id,start,end\n", "no records"},
      {"# schema: 2\n" + head, "line 1: schema 2"},
      {"# a comment\nlane,start,end\n0,1,2\n", "line 2: neither a capture nor a trace"},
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
  EXPECT_EQ(report.at_pointer("/groups/1/name"), "192.0.2.2");
  EXPECT_EQ(report.at_pointer("/groups/1/hypotheses/fixed_priority"), "supported");
  EXPECT_EQ(report.at_pointer("/groups/1/hypotheses/round_robin"), "ruled_out");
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
