#include "libdecode/diagnose/rollup.h"

#include <algorithm>
#include <numeric>

#include "libdecode/capture/rotation.h"

namespace rocescope::diagnose {
namespace {

// Names are made only for the groups that are kept, since most connections are healthy.
template <typename Key>
class Counter {
 public:
  void add(const Key& key, State state, std::size_t capture) {
    Group& group = groups_[key];
    const auto rank = static_cast<std::size_t>(state);
    if (std::accumulate(group.connections.begin() + rank, group.connections.end(), std::size_t{0}) == 0)
      group.example = capture;
    ++group.connections.at(rank);
  }

  template <typename Name = std::identity>
  std::vector<Group> worst_first(Name name_of_key = {}) const {
    std::vector<Group> groups;
    for (const auto& [key, group] : groups_) {
      if (group.count(State::kHealthy) < group.total()) groups.emplace_back(group).name = name_of_key(key);
    }
    std::ranges::stable_sort(groups, [](const Group& a, const Group& b) {
      // Of two with equal trouble, the one with fewer healthy connections is the better suspect.
      return std::tie(b.connections[3], b.connections[2], b.connections[1], a.connections[0]) <
             std::tie(a.connections[3], a.connections[2], a.connections[1], b.connections[0]);
    });
    return groups;
  }

 private:
  std::map<Key, Group> groups_;
};

// An ambiguous verdict must not be counted for its first candidate.
std::string scenario_text(const Verdict& verdict) {
  std::vector<Scenario> candidates = verdict.candidates;
  if (verdict.confidence != Confidence::kAmbiguous) candidates.resize(1);
  std::ranges::sort(candidates);
  std::string text;
  for (const Scenario scenario : candidates) {
    text.append(text.empty() ? "" : " or ").append(info_of(scenario).id);
    if (candidates.size() <= 2) text.append(" ").append(info_of(scenario).name);
  }
  return text;
}

std::size_t count_rotated(const Report& report) {
  std::map<std::string, std::multimap<Nanoseconds, Nanoseconds>> spans_by_series;
  for (const CaptureReport& each : report.captures) {
    if (each.files.size() == 1 && each.packets > 0)
      spans_by_series[capture::series_name(each.files.front())].emplace(each.first_time, each.last_time);
  }
  std::size_t files = 0;
  for (const auto& [name, spans] : spans_by_series) {
    const auto overlap = std::ranges::adjacent_find(
        spans, [](const auto& a, const auto& b) { return !capture::continues(a.first, a.second, b.first); });
    if (spans.size() > 1 && overlap == spans.end()) files += spans.size();
  }
  return files;
}

bool only_notes(const std::vector<Finding>& findings) {
  return std::ranges::all_of(findings, [](const Finding& finding) { return finding.severity == Severity::kNote; });
}

}  // namespace

RollUp roll_up(const Report& report) {
  RollUp result{.rotated_files = count_rotated(report)};
  Counter<std::string> scenarios;
  Counter<std::string> causes;
  Counter<std::string> statuses;
  Counter<wire::Address> hosts;
  Counter<std::pair<wire::Address, wire::Address>> links;
  Counter<int> classes;
  for (std::size_t index = 0; index < report.captures.size(); ++index) {
    const CaptureReport& capture = report.captures[index];
    result.unread += capture.error ? 1 : 0;
    result.packets += capture.packets;
    for (const ConnectionReport& connection : capture.connections) {
      const State state = connection.state;
      const auto& [a, b] = connection.ends;
      const auto& verdict = connection.verdict;
      ++result.all.connections.at(static_cast<std::size_t>(state));
      hosts.add(a.host, state, index);
      if (b.host != a.host) hosts.add(b.host, state, index);
      links.add(std::minmax(a.host, b.host), state, index);
      const auto& direction = connection.directions.at(verdict ? verdict->requester : 0);
      if (direction && direction->network != wire::Network::kInfiniBand) classes.add(direction->dscp, state, index);
      if (!verdict) continue;
      if (!verdict->candidates.empty()) scenarios.add(scenario_text(*verdict), state, index);
      if (!verdict->cause.empty()) causes.add(verdict->cause, state, index);
      if (verdict->wc_status && verdict->wc_status != wire::WcStatus::kSuccess)
        statuses.add(std::string(wire::info_of(*verdict->wc_status).name), state, index);
    }
  }
  result.groupings = {
      {"scenarios", "Scenario", scenarios.worst_first()},
      {"causes", "Cause", causes.worst_first()},
      {"statuses", "Status", statuses.worst_first()},
      {"hosts", "Host", hosts.worst_first([](const wire::Address& host) { return host.text(); })},
      {"links", "Link",
       links.worst_first([](const auto& link) { return link.first.text() + " - " + link.second.text(); })},
      {"traffic_classes", "Class", classes.worst_first([](int dscp) { return "DSCP " + std::to_string(dscp); })}};
  return result;
}

bool is_quiet(const ConnectionReport& connection) {
  return connection.state == State::kHealthy && only_notes(connection.findings);
}

bool is_quiet(const CaptureReport& capture) {
  return !capture.error && only_notes(capture.findings) &&
         std::ranges::all_of(capture.connections, [](const ConnectionReport& each) { return is_quiet(each); });
}

std::vector<std::size_t> worst_first(const Report& report) {
  std::vector<std::array<std::size_t, 4>> ranks;
  ranks.reserve(report.captures.size());
  for (const CaptureReport& capture : report.captures) {
    ranks.push_back({capture.count(State::kFailed), capture.count(State::kInconclusive),
                     capture.count(State::kRecovered), is_quiet(capture) ? 0U : 1U});
  }
  std::vector<std::size_t> order(ranks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](std::size_t a, std::size_t b) { return ranks[b] < ranks[a]; });
  return order;
}

}  // namespace rocescope::diagnose
