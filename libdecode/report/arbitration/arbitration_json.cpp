#include <boost/json/array.hpp>
#include <boost/json/object.hpp>
#include <boost/json/serialize.hpp>
#include <ostream>
#include <utility>

#include "libdecode/base/text.h"
#include "libdecode/report/analyze/json.h"
#include "libdecode/report/arbitration/arbitration_report.h"
#include "libdecode/report/json_values.h"

namespace rocescope::report {
namespace {

namespace json = boost::json;
using namespace arbitration;  // NOLINT(google-build-using-namespace): this file spells out that namespace's types.

json::value lane_json(const Lane& lane) {
  json::object object{{"name", lane.name}, {"id", or_null(lane.id)}};
  if (const auto& service = lane.service) {
    object.insert(
        {{"peer", {{"host", service->peer.host.text()}, {"qpn", or_null(service->peer.qpn)}}},
         {"packets", service->packets},
         {"bytes", service->bytes},
         {"share", service->share},
         {"bursts", service->bursts},
         {"longest_burst", service->longest_burst},
         {"longest_wait_ns", service->longest_wait},
         {"longest_wait_frame", service->longest_wait > 0 ? json::value(service->longest_wait_frame) : nullptr}});
  }
  return object;
}

json::value order_json(const Order& order) {
  return {{"lanes", array_of(order.lanes)},
          {"stability", or_null(order.stability)},
          {"partitions", order.partitions != 0 ? json::value(order.partitions) : nullptr}};
}

json::value correlations_json(const Correlations& with) {
  return {{"start", or_null(with.start)}, {"end", or_null(with.end)}, {"duration", or_null(with.duration)}};
}

json::value case_json(const Group& group, const CaseSummary& summary) {
  const auto median_json = [&](const Record& record) -> json::value {
    return {{"lane", record.lane},
            {"mode", group.modes[record.mode]},
            {"workload", record.workload},
            {"start", record.start},
            {"duration", record.duration()}};
  };
  return {{"name", summary.name},
          {"runs", summary.runs},
          {"start_order", order_json(summary.starts)},
          {"end_order", order_json(summary.ends)},
          {"medians", array_of(summary.medians, median_json)},
          {"correlation_with_id", correlations_json(summary.with_id)},
          {"correlation_with_workload", correlations_json(summary.with_workload)},
          {"fairness", or_null(summary.fairness)},
          {"lighter_behind", summary.lighter_behind},
          {"overtakes", summary.overtakes}};
}

json::value fit_json(const Fit& fit) {
  const auto point_json = [](const Fit::Point& point) -> json::value {
    return {{"size", point.size},
            {"cost", point.cost},
            {"samples", point.samples},
            {"over_smallest", or_null(point.over_smallest)}};
  };
  const auto error = [&](double Fit::Errors::*member) {
    return fit.line && fit.line->errors ? json::value(*fit.line->errors.*member) : nullptr;
  };
  return {{"mode", fit.mode},
          {"samples", fit.samples},
          {"overhead", fit.line ? json::value(fit.line->overhead) : nullptr},
          {"unit_cost", fit.line ? json::value(fit.line->unit_cost) : nullptr},
          {"overhead_error", error(&Fit::Errors::overhead)},
          {"unit_cost_error", error(&Fit::Errors::unit_cost)},
          {"residual", error(&Fit::Errors::residual)},
          {"meaningful", fit.line && fit.line->is_meaningful()},
          {"points", array_of(fit.points, point_json)}};
}

json::value port_json(const std::optional<Port>& port) {
  if (!port) return nullptr;
  return {{"packets", port->packets},
          {"most_at_once", port->most_at_once},
          {"runs", port->runs},
          {"rotation", or_null(port->rotation)},
          {"fairness", or_null(port->fairness)}};
}

json::value group_json(const FileResult& file, const Group& group) {
  json::object verdicts;
  json::object evidence;
  for (std::size_t index = 0; index < group.judgements.size(); ++index) {
    const Judgement& judgement = group.judgements[index];
    const std::string_view name = name_of(static_cast<Hypothesis>(index));
    verdicts[name] = name_of(judgement.verdict);
    evidence[name] = {{"tests", judgement.tally.tests},
                      {"for", judgement.tally.in_favour},
                      {"against", judgement.tally.against},
                      {"summary", judgement.evidence}};
  }
  return {{"file", printable(file.file)},
          {"name", group.name},
          {"kind", group.port ? "sender" : "probe"},
          {"hypotheses", std::move(verdicts)},
          {"evidence", std::move(evidence)},
          {"notes", array_of(group.notes)},
          {"time_unit", group.time_unit},
          {"size_unit", group.size_unit},
          {"port", port_json(group.port)},
          {"fits", array_of(group.fits, fit_json)},
          {"lanes", array_of(group.lanes, lane_json)},
          {"cases", array_of(group.cases, [&](const CaseSummary& summary) { return case_json(group, summary); })}};
}

json::value file_json(const FileResult& file) {
  return {{"file", printable(file.file)},
          {"device", text_or_null(file.device)},
          {"error", or_null(file.error)},
          {"warnings", array_of(file.warnings)}};
}

}  // namespace

void write_arbitration_json(std::span<const FileResult> files, std::ostream& out) {
  out << R"({"schema":)" << kJsonSchema << R"(,"files":)" << json::serialize(array_of(files, file_json))
      << R"(,"groups":[)";
  const char* separator = "\n";
  for (const FileResult& file : files) {
    for (const Group& group : file.groups)
      out << std::exchange(separator, ",\n") << json::serialize(group_json(file, group));
  }
  out << "]}\n";
}

}  // namespace rocescope::report
