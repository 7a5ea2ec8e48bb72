#include "libdecode/report/arbitration/arbitration_tables.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "libdecode/base/text.h"

namespace rocescope::report {
namespace {

using namespace arbitration;  // NOLINT(google-build-using-namespace): this file spells out that namespace's types.

constexpr std::size_t kMostNamed = 16;

std::string percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

// Three digits or more, and no exponent.
std::string figure(double value) {
  const double size = std::abs(value);
  if (size < 1e-6) return "0";
  return fmt::format("{:.{}f}", value, std::max(0, 2 - static_cast<int>(std::floor(std::log10(size)))));
}

// An error far below the last digit of its value reads as 0.
std::string error_figure(double error, double value) { return figure(error < 1e-5 * std::abs(value) ? 0 : error); }

std::string order_text(const Group& group, const CaseSummary& summary, const Order& order) {
  std::string text;
  if (std::ranges::count(order.ties, true) + 1 == std::ssize(order.lanes)) return "a tie";
  for (std::size_t place = 0; place < std::min(order.lanes.size(), kMostNamed); ++place) {
    const std::uint32_t lane = order.lanes[place];
    text += (order.ties[place] ? "= " : "") + group.lanes[lane].name + " ";
    if (order.lanes.size() == 2 && group.modes.size() > 1)
      text += "(" + group.modes[std::ranges::find(summary.medians, lane, &Record::lane)->mode] + ") ";
  }
  if (order.lanes.size() > kMostNamed) text += fmt::format("and {} more ", order.lanes.size() - kMostNamed);
  text.pop_back();
  if (order.stability) text += fmt::format("; {} of pairs stable", percent(*order.stability));
  if (order.partitions != 0)
    text += fmt::format("; it holds among lanes {0} apart, which suggests {0} schedulers", order.partitions);
  return text;
}

std::string correlations_text(const Correlations& with) {
  std::vector<std::string> parts;
  for (const auto& [name, value] :
       {std::pair("start", with.start), std::pair("end", with.end), std::pair("duration", with.duration)}) {
    if (value) parts.push_back(fmt::format("{} {:+.2f}", name, *value));
  }
  return parts.empty() ? "" : fmt::format("rank correlation of {}", fmt::join(parts, ", "));
}

GroupTable service_table(const Group& group, std::size_t most_rows) {
  std::vector<const Lane*> lanes;
  for (const Lane& lane : group.lanes) {
    if (lane.service) lanes.push_back(&lane);
  }
  GroupTable table{{"QP", "Peer", "Packets", "Share", "Mean burst", "Longest", "Longest wait"}};
  if (lanes.size() > most_rows) {
    std::ranges::stable_sort(lanes, std::greater(), [](const Lane* lane) { return lane->service->longest_wait; });
    table.footnote = fmt::format("These waited longest; the JSON report has all {}.", lanes.size());
    lanes.resize(most_rows);
  }
  for (const Lane* lane : lanes) {
    const Service& service = *lane->service;
    table.rows.push_back(
        {lane->name, service.peer.text(), std::to_string(service.packets), fmt::format("{:.1f}%", 100 * service.share),
         fmt::format("{:.1f}", static_cast<double>(service.packets) / static_cast<double>(service.bursts)),
         std::to_string(service.longest_burst),
         service.longest_wait == 0
             ? "-"
             : fmt::format("{}, to frame {}", duration_text(service.longest_wait), service.longest_wait_frame)});
  }
  return table;
}

GroupTable line_table(const Group& group) {
  GroupTable table{{"Fit, in " + group.time_unit, "Overhead", "Each " + group.size_unit, "Residual", "Samples"}};
  for (const Fit& fit : group.fits) {
    if (!fit.line) continue;
    if (!fit.line->is_meaningful()) {
      table.rows.push_back({fit.mode, "-", "-", "-", std::to_string(fit.samples)});
      table.footnote = "A row of dashes: the cost does not clearly grow with the size, so a line would mean nothing.";
      continue;
    }
    const auto& errors = fit.line->errors;
    table.rows.push_back(
        {fit.mode,
         figure(fit.line->overhead) +
             (errors ? fmt::format(" +/- {}", error_figure(errors->overhead, fit.line->overhead)) : ""),
         figure(fit.line->unit_cost) +
             (errors ? fmt::format(" +/- {}", error_figure(errors->unit_cost, fit.line->unit_cost)) : ""),
         errors ? figure(errors->residual) : "-", std::to_string(fit.samples)});
  }
  return table;
}

GroupTable point_table(const Group& group) {
  constexpr std::size_t kMostPoints = 4;
  GroupTable table{{"Cost, in " + group.time_unit, fmt::format("By size in {}s", group.size_unit)}};
  for (const Fit& fit : group.fits) {
    std::vector<std::string> parts;
    for (const Fit::Point& point : std::span(fit.points).first(std::min(fit.points.size(), kMostPoints))) {
      parts.push_back(fmt::format("{}: {}", point.size, figure(point.cost)));
      if (point.over_smallest) parts.back() += fmt::format(" ({:+.0f}%)", 100 * *point.over_smallest);
    }
    if (fit.points.size() > kMostPoints) parts.emplace_back("...");
    if (!parts.empty()) table.rows.push_back({fit.mode, fmt::to_string(fmt::join(parts, ", "))});
  }
  return table;
}

}  // namespace

std::string file_title(const FileResult& file) {
  return printable(file.file) + (file.device.empty() ? "" : ": " + file.device);
}

std::string group_summary(const Group& group) {
  if (!group.port) {
    std::size_t runs = 0;
    for (const CaseSummary& summary : group.cases) runs += summary.runs;
    return fmt::format("{}, {}, {}", counted(group.lanes.size(), "lane"), counted(group.cases.size(), "case"),
                       counted(runs, "run"));
  }
  const Port& port = *group.port;
  std::string text = fmt::format("{}, {}", counted(group.lanes.size(), "QP"), counted(port.packets, "packet"));
  if (port.most_at_once > 1) text += fmt::format(", up to {} QPs in mid-message at once", port.most_at_once);
  if (port.rotation) text += fmt::format(", {} of bursts in rotation", percent(*port.rotation));
  if (port.fairness) text += fmt::format(", fairness of bytes {:.2f}", *port.fairness);
  return text;
}

std::string verdict_text(Verdict verdict) {
  return verdict == Verdict::kRuledOut ? "ruled out" : std::string(name_of(verdict));
}

std::string time_text(const Group& group, double time) {
  if (group.port) return duration_text(std::llround(time));
  return fmt::format("{} {}", time == std::floor(time) ? fmt::format("{:.0f}", time) : figure(time), group.time_unit);
}

std::string common_obstacle(const Group& group) {
  const std::string& first = group.judgements.front().evidence;
  const bool common = std::ranges::count(group.judgements, first, &Judgement::evidence) == kHypothesisCount;
  return common ? first : std::string();
}

std::vector<Fact> case_facts(const Group& group, const CaseSummary& summary) {
  if (summary.medians.size() < 2) return {};
  const auto [shortest, longest] = std::ranges::minmax(summary.medians, {}, &Record::duration);
  std::vector<Fact> facts{{"starts", order_text(group, summary, summary.starts)},
                          {"ends", order_text(group, summary, summary.ends)},
                          {"takes", fmt::format("{} ({}) to {} ({})", time_text(group, shortest.duration()),
                                                group.lanes[shortest.lane].name, time_text(group, longest.duration()),
                                                group.lanes[longest.lane].name)}};
  if (facts[0].text == facts[1].text) {
    facts.erase(facts.begin());
    facts[0].label = "order";
  }
  if (summary.fairness) facts.back().text += fmt::format("; fairness of pace {:.2f}", *summary.fairness);
  // Two lanes correlate fully, one way or the other.
  if (summary.medians.size() > 2) {
    facts.push_back({"by id", correlations_text(summary.with_id)});
    facts.push_back({"by load", correlations_text(summary.with_workload)});
  }
  if (summary.lighter_behind > 0) {
    facts.push_back({"overtakes", fmt::format("the lighter lane ended first in {} of {} where it started behind",
                                              summary.overtakes, counted(summary.lighter_behind, "pair"))});
  }
  std::erase_if(facts, [](const Fact& fact) { return fact.text.empty(); });
  return facts;
}

std::vector<GroupTable> group_tables(const Group& group, std::size_t most_rows) {
  std::vector<GroupTable> tables{service_table(group, most_rows), line_table(group), point_table(group)};
  std::erase_if(tables, [](const GroupTable& table) { return table.rows.empty(); });
  return tables;
}

}  // namespace rocescope::report
