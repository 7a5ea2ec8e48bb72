#include "libdecode/diagnose/retirement.h"

#include <fmt/core.h>
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "libdecode/diagnose/diagnose.h"
#include "libdecode/wire/text.h"

namespace rocescope::diagnose {
namespace {

// Counted in packets, so that the report does not depend on how a pipe cut them into batches.
constexpr std::uint64_t kPacketsBetweenChecks = 4096;
constexpr std::size_t kGone = SIZE_MAX;

// Leaves the chosen connections, in that order. A finding about connections goes with the last of them.
void choose(CaptureReport& report, std::span<const std::size_t> chosen) {
  std::vector<std::size_t> places(report.connections.size(), kGone);
  std::vector<ConnectionReport> connections;
  connections.reserve(chosen.size());
  for (const std::size_t index : chosen) {
    places[index] = connections.size();
    connections.push_back(std::move(report.connections[index]));
  }
  report.connections = std::move(connections);
  std::vector<Finding> findings;
  for (Finding& finding : report.findings) {
    for (std::size_t& index : finding.connections) index = places[index];
    if (std::erase(finding.connections, kGone) == 0 || !finding.connections.empty())
      findings.push_back(std::move(finding));
  }
  report.findings = std::move(findings);
}

// Moves the connections over, with the findings about them.
void append(CaptureReport& into, CaptureReport from) {
  for (Finding& finding : from.findings) {
    if (finding.connections.empty()) continue;
    for (std::size_t& index : finding.connections) index += into.connections.size();
    into.findings.push_back(std::move(finding));
  }
  std::ranges::move(from.connections, std::back_inserter(into.connections));
}

bool has_trouble(const ConnectionReport& connection) {
  return connection.state != State::kHealthy || std::ranges::any_of(connection.findings, [](const Finding& finding) {
           return finding.severity != Severity::kNote;
         });
}

}  // namespace

void Retirement::feed(flow::Tracker& tracker, std::span<const wire::Packet> packets) {
  while (!packets.empty()) {
    const std::size_t due = kPacketsBetweenChecks - tracker.census().packets % kPacketsBetweenChecks;
    const std::span<const wire::Packet> part = packets.first(std::min(due, packets.size()));
    packets = packets.subspan(part.size());
    tracker.add(part);
    if (part.size() < due || tracker.held() < next_sweep_) continue;
    if (part.back().time - tracker.census().first_time > kIdle) sweep(tracker, part.back().time);
    next_sweep_ = std::max(kLeastHeld, tracker.held() + tracker.held() / 2);
  }
}

void Retirement::sweep(flow::Tracker& tracker, Nanoseconds now) {
  CaptureReport report = diagnose(tracker, context_);
  std::vector<flow::HalfId> halves;
  std::vector<std::size_t> troubled;
  for (std::size_t index = 0; index < report.connections.size(); ++index) {
    const ConnectionReport& connection = report.connections[index];
    if (connection.last_time >= now - kIdle) continue;
    for (const std::optional<Direction>& direction : connection.directions) {
      if (direction) halves.push_back(direction->half);
    }
    ++by_state_.at(static_cast<std::size_t>(connection.state));
    for (const CounterField& counter : kCounterFields) counters_.*counter.field += connection.counters.*counter.field;
    if (has_trouble(connection)) troubled.push_back(index);
  }
  tracker.forget(halves, now - kIdle);
  choose(report, troubled);
  append(kept_, std::move(report));
  if (kept_.connections.size() <= kMostKept) return;
  const std::vector<std::size_t> worst = kept_.worst_first();
  choose(kept_, std::span(worst).first(kMostKept));
}

Finding Retirement::note() const {
  std::vector<std::string> states;
  for (const State state : {State::kFailed, State::kInconclusive, State::kRecovered, State::kHealthy}) {
    if (const std::uint64_t count = by_state_.at(static_cast<std::size_t>(state)); count > 0)
      states.push_back(fmt::format("{} {}", count, name_of(state)));
  }
  const bool lost_trouble = std::accumulate(by_state_.begin() + 1, by_state_.end(), std::uint64_t{0}) > kMostKept;
  return {"connections_retired",
          lost_trouble ? Severity::kWarning : Severity::kNote,
          {},
          fmt::format("To save memory, {} retired after {} of silence: {}. They had {}, {}, {} and {} resent. {}",
                      wire::counted(std::accumulate(by_state_.begin(), by_state_.end(), std::uint64_t{0}),
                                    "connection was", "connections were"),
                      wire::duration_text(kIdle), fmt::join(states, ", "), wire::counted(counters_.packets, "packet"),
                      wire::counted(counters_.naks, "NAK"), wire::counted(counters_.rnr_naks, "RNR NAK"),
                      counters_.retransmitted_packets,
                      lost_trouble ? fmt::format("Only the worst {} of them are listed and counted above.", kMostKept)
                                   : "Only those with trouble are listed and counted above.")};
}

void Retirement::complete(CaptureReport& report) && {
  if (counters_.packets == 0) return;
  append(report, std::move(kept_));
  std::vector<std::size_t> order(report.connections.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t index) { return report.connections[index].first_frame; });
  choose(report, order);
  report.findings.push_back(note());
  std::ranges::stable_sort(report.findings, std::greater(), &Finding::severity);
}

}  // namespace rocescope::diagnose
