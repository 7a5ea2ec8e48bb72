// What a capture's set-up may and may not change, over all real Soft-RoCE runs.
#include <gtest/gtest.h>

#include <algorithm>

#include "libdecode/flow/tracker.h"
#include "libdecode/session/analyze.h"
#include "tests/support/files.h"
#include "tests/support/lab.h"
#include "tests/support/process.h"
#include "tests/support/transforms.h"

namespace rocescope::test {
namespace {

using result::State;

template <typename Check>
void for_each_tap(Check check) {
  for (const LabCase& lab : lab_cases()) {
    for (const auto& path : {lab.requester, lab.responder}) {
      SCOPED_TRACE(lab.name + "/" + path.filename().string());
      check(lab, load(path));
    }
  }
}

template <typename Check>
void for_each_healthy_tap(Check check) {
  for_each_tap([&](const LabCase& lab, const Recording& recording) {
    if (lab.healthy()) check(lab, recording);
  });
}

// The ways in which NICs choose source ports that say less than Linux's hash.
std::vector<Recording> with_weaker_ports(const Recording& recording) {
  return {with_source_port(recording, [](const wire::Packet&) { return 0xC000; }),
          with_source_port(
              recording,
              [](const wire::Packet& packet) { return 0xC000 | (mix(packet.dest_qp, packet.source.low) & 0x3FFF); }),
          with_source_port(recording, [](const wire::Packet& packet) { return packet.source_port ^ 0x1555; })};
}

// Some faults keep a connection's every packet from a tap, or send them to another QP.
bool passes_tap(const LabCase::Connection& truth, const Recording& recording) {
  return !truth.faulty || std::ranges::any_of(recording, [&](const Recorded& recorded) {
    const wire::Packet packet = recorded.packet();
    return std::ranges::count(truth.ends, wire::Endpoint{packet.destination, packet.dest_qp}) > 0;
  });
}

void expect_truthful(const LabCase& lab, const Recording& recording) {
  const auto report = analyze(recording);
  EXPECT_EQ(wrong_pairs(report, lab), "");
  for (const LabCase::Connection& truth : lab.connections) {
    if (!passes_tap(truth, recording)) continue;
    const auto* found = find_connection(report, truth);
    ASSERT_NE(found, nullptr) << truth.ends[0].text();
    // There the requester reported success, although nothing was written.
    const bool succeeded = truth.status == wire::WcStatus::kSuccess && lab.name != "s2_sq_psn_behind_high";
    EXPECT_TRUE(truth.faulty || found->state == State::kHealthy) << alarms_of(report);
    EXPECT_FALSE(succeeded && found->state == State::kFailed) << alarms_of(report);
    if (!found->verdict || found->verdict->confidence != result::Confidence::kCertain || !lab.scenario.starts_with("S"))
      continue;
    EXPECT_EQ(info_of(found->verdict->candidates.at(0)).id, lab.scenario) << alarms_of(report);
  }
}

TEST(OneTap, NeverPairsWronglyNorFailsWhatSucceededNorIsCertainAndWrong) {
  for_each_tap([](const LabCase& lab, const Recording& recording) {
    expect_truthful(lab, recording);
    expect_truthful(lab, without_ip_ids(recording));
    for (const Recording& changed : with_weaker_ports(recording)) expect_truthful(lab, changed);
  });
}

TEST(OneTap, GivesTheStatusThatTheRequesterGot) {
  // In these the wire looks healthy, or shows a first refusal that only retry counts of 0 made the last.
  const std::array hidden{"other_bad_lkey", "other_mtu_larger_read", "other_wrong_dest_qpn"};
  for (const LabCase& lab : lab_cases()) {
    if (lab.name.ends_with("retry0") || std::ranges::count(hidden, lab.name) > 0) continue;
    std::vector<Recording> variants = with_weaker_ports(load(lab.requester));
    variants.push_back(load(lab.requester));
    for (const Recording& recording : variants) {
      const auto report = analyze(recording);
      for (const LabCase::Connection& truth : lab.connections) {
        if (truth.status == wire::WcStatus::kSuccess) continue;
        const auto* found = find_connection(report, truth);
        SCOPED_TRACE(lab.name + ", variant " + std::to_string(&recording - variants.data()));
        ASSERT_NE(found, nullptr);
        EXPECT_TRUE(found->state == State::kFailed && found->verdict->wc_status == truth.status) << alarms_of(report);
        if (!lab.scenario.starts_with("S") || !found->verdict) continue;
        EXPECT_EQ(std::ranges::count(found->verdict->candidates, *result::scenario_named(lab.scenario)), 1)
            << alarms_of(report);
      }
    }
  }
}

TEST(OneTap, PairsWithoutThePortsHelpUnlessStreamsAreIdentical) {
  for_each_healthy_tap([](const LabCase& lab, const Recording& recording) {
    if (lab.name.find("qp_psn0") != std::string::npos || lab.name.find("uc") != std::string::npos) return;
    for (const Recording& changed : with_weaker_ports(recording))
      EXPECT_EQ(verdicts_of(analyze(changed)), verdicts_of(analyze(recording)));
  });
}

TEST(OneTap, ASnapshotTellsTheObserverNothing) {
  struct Counter final : flow::Observer {
    void annotate(const wire::Segment& /*segment*/, const flow::Annotation& /*annotation*/) override { ++calls; }
    void revise(wire::FrameNumber /*frame*/, std::uint16_t /*set*/, std::uint16_t /*clear*/) override { ++calls; }
    int calls = 0;
  };
  int told_at_the_end = 0;
  for_each_tap([&](const LabCase&, const Recording& recording) {
    Counter counter;
    flow::Tracker tracker(nullptr, &counter);
    const Recording changed = with_weaker_ports(recording).front();
    for (wire::FrameNumber frame = 0; const Recorded& recorded : changed) tracker.add(recorded.packet(++frame));
    counter.calls = 0;
    tracker.connections();
    EXPECT_EQ(counter.calls, 0);
    tracker.finish();
    told_at_the_end += counter.calls;
  });
  EXPECT_GT(told_at_the_end, 0);
}

TEST(OneTap, TunnelsAndTrailersChangeNoVerdict) {
  for_each_tap([](const LabCase&, const Recording& recording) {
    const std::string expected = verdicts_of(analyze(recording));
    EXPECT_EQ(verdicts_of(analyze(in_vxlan(recording))), expected);
    EXPECT_EQ(verdicts_of(analyze(in_geneve(recording))), expected);
    EXPECT_EQ(verdicts_of(analyze(with_trailer(recording))), expected);
    for (const int type : {1, 2, 3})
      EXPECT_EQ(verdicts_of(analyze(in_erspan(recording, type))), expected) << "ERSPAN type " << type;
  });
}

TEST(OneTap, AMirrorPortThatDoublesEveryFrameChangesNoVerdict) {
  for_each_tap([](const LabCase& lab, const Recording& recording) {
    for (const Nanoseconds delay : {Nanoseconds{0}, 2 * kMicrosecond, 40 * kMicrosecond}) {
      EXPECT_EQ(verdicts_of(analyze(mirrored(recording, delay))), verdicts_of(analyze(recording)))
          << "copies after " << delay << " ns";
      if (!lab.healthy()) continue;
      EXPECT_EQ(alarms_of(analyze(mirrored(without_ip_ids(recording), delay))), "")
          << "no IP IDs, copies after " << delay << " ns";
      EXPECT_EQ(alarms_of(analyze(thinned(mirrored(recording, delay), 0.05, 1))), "")
          << "thinned, copies after " << delay << " ns";
    }
  });
}

TEST(OneTap, ContainersAndCompressionChangeNoVerdict) {
  const Scratch scratch;
  for (const auto& sample : sample_captures()) {
    const std::string expected = verdicts_of(session::analyze_file(sample, {}));
    ASSERT_NE(expected, "");
    for (const std::string format : {"pcapng", "pcap", "modpcap"}) {
      ASSERT_EQ(run({"editcap", "-F", format, sample, scratch.path(format)}).status, 0);
      EXPECT_EQ(verdicts_of(session::analyze_file(scratch.path(format), {})), expected) << sample << " as " << format;
    }
    for (const char* tool : {"gzip", "zstd", "lz4", "xz"}) {
      const std::string packed = scratch.write("packed", run({tool, "-c"}, scratch.path("pcapng")).out);
      EXPECT_EQ(verdicts_of(session::analyze_file(packed, {})), expected) << sample << " through " << tool;
    }
  }
}

TEST(OneTap, CuttingTo128BytesChangesOnlyWhatRestedOnTheLostBytes) {
  for_each_tap([](const LabCase& lab, const Recording& recording) {
    const auto whole = analyze(recording);
    const auto cut = analyze(snapped(recording, 128));
    if (lab.cause != "bad_icrc") {
      EXPECT_EQ(verdicts_of(cut), verdicts_of(whole));
    }
    EXPECT_GE(cut.count(State::kHealthy), whole.count(State::kHealthy));
    EXPECT_LE(cut.count(State::kFailed), whole.count(State::kFailed));
  });
}

TEST(HealthyCapture, StaysHealthyAtAnySnapLength) {
  for_each_healthy_tap([](const LabCase&, const Recording& recording) {
    for (const std::size_t length : {54, 56, 58, 64, 74, 80, 96}) {
      auto report = analyze(snapped(recording, length));
      // These warn of the capture, not of its traffic.
      std::erase_if(report.findings, [](const result::Finding& finding) {
        return name_of(finding.cause) == "syndromes_hidden" || name_of(finding.cause) == "snap_length_too_short";
      });
      EXPECT_EQ(alarms_of(report), "") << length << " bytes";
    }
  });
}

TEST(HealthyCapture, StaysHealthyWithFramesRemoved) {
  for_each_healthy_tap([](const LabCase& lab, const Recording& recording) {
    std::vector<Recording> variants = with_weaker_ports(recording);
    variants.push_back(recording);
    for (const Recording& variant : variants) {
      for (unsigned seed = 0; seed < 12; ++seed) {
        const auto report = analyze(thinned(variant, seed < 9 ? 0.05 : 0.3, seed));
        EXPECT_EQ(alarms_of(report) + wrong_pairs(report, lab), "")
            << "seed " << seed << ", variant " << &variant - variants.data();
      }
    }
  });
}

TEST(HealthyCapture, StaysHealthyWithOneDirectionRemoved) {
  for_each_healthy_tap([](const LabCase& lab, const Recording& recording) {
    for (const wire::Endpoint& end : lab.connections.at(0).ends)
      EXPECT_EQ(alarms_of(analyze(only_from(recording, end.host))), "") << end.text();
  });
}

TEST(HealthyCapture, StaysHealthyWhereverItStartsOrEnds) {
  for (const LabCase& lab : lab_cases()) {
    if (!lab.healthy()) continue;
    const Recording original = load(lab.requester);
    for (const Recording& recording : {original, with_weaker_ports(original).front()}) {
      std::vector<wire::Packet> packets;
      for (const Recorded& recorded : recording) packets.push_back(recorded.packet(packets.size() + 1));
      for (std::size_t cut = 0; cut <= packets.size(); ++cut) {
        for (const auto part : {std::span(packets).first(cut), std::span(packets).subspan(cut)}) {
          const auto report = analyze(part);
          ASSERT_EQ(alarms_of(report) + wrong_pairs(report, lab), "")
              << lab.name << " cut at " << cut << ", " << part.size() << " frames";
        }
      }
    }
  }
}

TEST(HealthyCapture, StaysHealthyWhenNeighbouringFramesAreSwapped) {
  for_each_healthy_tap([](const LabCase&, const Recording& recording) {
    for (std::size_t phase = 1; phase < 6; ++phase) {
      Recording swapped = recording;
      for (std::size_t at = phase; at < swapped.size(); at += 5) std::swap(swapped[at - 1], swapped[at]);
      EXPECT_EQ(alarms_of(analyze(swapped)), "") << "phase " << phase;
    }
  });
}

TEST(HealthyCapture, StaysHealthyWhenTheSameRunIsRepeatedOnTheSameQps) {
  for_each_healthy_tap([](const LabCase&, const Recording& recording) {
    Recording twice = recording;
    for (const Recorded& recorded : shifted(recording, 60 * kSecond)) twice.push_back(recorded);
    EXPECT_EQ(alarms_of(analyze(twice)), "");
  });
}

TEST(FaultyCapture, SparesItsUntouchedConnectionsWithFramesRemoved) {
  for_each_tap([](const LabCase& lab, const Recording& recording) {
    for (unsigned seed = 0; seed < 4; ++seed) {
      const auto report = analyze(thinned(recording, 0.05, seed));
      EXPECT_EQ(wrong_pairs(report, lab), "") << "seed " << seed;
      for (const LabCase::Connection& truth : lab.connections) {
        if (truth.faulty) continue;
        const auto* found = find_connection(report, truth);
        ASSERT_NE(found, nullptr) << truth.ends[0].text() << ", seed " << seed;
        EXPECT_TRUE(found->state == State::kHealthy) << "seed " << seed << "\n" << alarms_of(report);
      }
    }
  });
}

}  // namespace
}  // namespace rocescope::test
