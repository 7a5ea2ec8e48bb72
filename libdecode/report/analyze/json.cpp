#include "libdecode/report/analyze/json.h"

#include <boost/json/array.hpp>
#include <boost/json/object.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <cmath>
#include <ostream>

#include "libdecode/base/text.h"
#include "libdecode/report/json_values.h"
#include "libdecode/result/rollup.h"

namespace rocescope::report {
namespace {

namespace json = boost::json;
using namespace result;  // NOLINT(google-build-using-namespace): this file spells out that namespace's types.

json::value latency_json(const Latency& latency) {
  if (latency.samples == 0) return nullptr;
  return {{"samples", latency.samples},
          {"p50_ns", latency.p50},
          {"p90_ns", latency.p90},
          {"p99_ns", latency.p99},
          {"max_ns", latency.max}};
}

json::value finding_json(const Finding& finding) {
  json::object object{{"cause", finding.cause},
                      {"severity", name_of(finding.severity)},
                      {"frames", array_of(finding.frames)},
                      {"file", finding.file},
                      {"summary", finding.summary},
                      {"next_step", text_or_null(finding.next_step)}};
  if (!finding.connections.empty()) object["connections"] = array_of(finding.connections);
  return object;
}

json::value request_json(const std::optional<Request>& request) {
  if (!request) return nullptr;
  json::object object{{"operation", nullptr}, {"psn", request->psn.value()}};
  if (request->operation != wire::Operation::kUnknown) object["operation"] = wire::operation_name(request->operation);
  if (!request->rkey) return object;
  object["rkey"] = *request->rkey;
  object["address"] = request->address;
  object["length"] = request->length;
  return object;
}

json::value verdict_json(const Boxed<Verdict>& verdict) {
  if (!verdict) return nullptr;
  return {{"wc_status", verdict->wc_status ? json::value(wire::info_of(*verdict->wc_status).name) : json::value()},
          {"status_basis", name_of(verdict->status_basis)},
          {"candidates", array_of(verdict->candidates, [](Scenario scenario) { return info_of(scenario).id; })},
          {"confidence", name_of(verdict->confidence)},
          {"cause", text_or_null(verdict->cause)},
          {"frames", array_of(verdict->frames)},
          {"summary", verdict->summary},
          {"next_step", verdict->next_step},
          {"requester", verdict->requester},
          {"request", request_json(verdict->request)},
          {"time_ns", verdict->time}};
}

json::value direction_json(const std::optional<Direction>& direction) {
  if (!direction) return nullptr;
  return {{"network", name_of(direction->network)},
          {"dscp", direction->dscp},
          {"vlan_tag", direction->vlan},
          {"source_port", direction->source_port},
          {"first_psn", direction->first_psn ? json::value(direction->first_psn->value()) : json::value()}};
}

json::value episode_json(const EpisodeReport& episode) {
  return {{"kind", name_of(episode.kind)},
          {"recovered", episode.recovered},
          {"psn", episode.psn.value()},
          {"frame", episode.frame},
          {"cost_ns", episode.cost},
          {"resends", episode.resends},
          {"resent_bytes", episode.resent_bytes},
          {"time_ns", episode.time},
          {"naks", episode.naks},
          {"after_progress", episode.after_progress}};
}

json::object connection_json(const ConnectionReport& connection) {
  json::object counters;
  for (const auto& [name, field] : kCounterFields) counters[name] = connection.counters.*field;
  const Operations& operations = connection.operations;
  const TimeLost& lost = connection.time_lost;
  json::object object;
  object["ends"] = array_of(connection.ends, [](const wire::Endpoint& end) {
    return json::object{{"host", end.host.text()}, {"qpn", or_null(end.qpn)}};
  });
  object["service"] = wire::service_name(connection.service);
  object["paired_by"] =
      connection.paired_by == flow::PairedBy::kNothing ? json::value() : json::value(name_of(connection.paired_by));
  object["state"] = name_of(connection.state);
  object["counters"] = std::move(counters);
  object["verdict"] = verdict_json(connection.verdict);
  object["findings"] = array_of(connection.findings, finding_json);
  object["file"] = connection.file;
  object["first_frame"] = connection.first_frame;
  object["first_time_ns"] = connection.first_time;
  object["last_time_ns"] = connection.last_time;
  object["directions"] = array_of(connection.directions, direction_json);
  object["operations"] = {
      {"send", operations.send}, {"write", operations.write}, {"read", operations.read}, {"atomic", operations.atomic}};
  object["goodput_bps"] = std::llround(connection.goodput());
  object["ack_latency"] = latency_json(connection.ack_latency);
  object["read_latency"] = latency_json(connection.read_latency);
  object["mark_to_cnp_ns"] = or_null(connection.mark_to_cnp);
  object["cnp_to_rate_cut_ns"] = or_null(connection.cnp_to_rate_cut);
  object["time_lost_ns"] = {{"timeouts", lost.timeouts},
                            {"rnr_waits", lost.rnr_waits},
                            {"go_back_n", lost.go_back_n},

                            {"pauses", lost.pauses}};
  if (lost.selective_repeats > 0) object["time_lost_ns"].as_object()["selective_repeats"] = lost.selective_repeats;
  object["implied"] = {{"mtu", or_null(connection.implied.mtu)},
                       {"timeout", or_null(connection.implied.timeout)},
                       {"retry_cnt", or_null(connection.implied.retry_cnt)}};
  object["episodes"] = array_of(connection.episodes, episode_json);
  return object;
}

json::value tap_json(const TapReport& tap) {
  json::object object{{"packets", tap.packets},   {"rdma_packets", tap.rdma_packets}, {"missed", tap.missed},
                      {"unshared", tap.unshared}, {"offset_ns", tap.offset},          {"clock", nullptr}};
  if (const auto& clock = tap.clock) {
    object["clock"] = {{"reference", clock->reference},
                       {"offset_ns", clock->offset},
                       {"uncertainty_ns", clock->uncertainty},
                       {"drift_ppm", or_null(clock->drift_ppm)}};
  }
  return object;
}

json::value hop_json(const HopReport& hop) {
  return {{"from", hop.from},
          {"to", hop.to},
          {"lost", hop.lost},
          {"unconfirmed", hop.unconfirmed},
          {"duplicated", hop.duplicated},
          {"reordered", hop.reordered},
          {"changed", hop.changed},
          {"remarked", hop.remarked},
          {"ce_marked", hop.ce_marked}};
}

json::value route_json(const RouteReport& route) {
  return {{"from", route.from.text()}, {"to", route.to.text()}, {"taps", array_of(route.taps)}};
}

json::value unlisted_json(const std::pair<const Traits, std::uint64_t>& entry) {
  const auto& [traits, count] = entry;
  return {{"count", count},
          {"state", name_of(traits.state)},
          {"scenario", text_or_null(traits.scenario)},
          {"cause", text_or_null(traits.cause)},
          {"status", text_or_null(traits.status)},
          {"hosts", traits.link ? json::array{traits.link->first.text(), traits.link->second.text()} : json::value()},
          {"dscp", or_null(traits.dscp)}};
}

json::object capture_head(const CaptureReport& capture) {
  json::object contents;
  for (const auto& [name, count] : capture.contents) contents[name] = count;
  return {{"files", array_of(capture.files, printable)},
          {"error", capture.error ? json::value(printable(*capture.error)) : json::value()},
          {"warnings", array_of(capture.warnings, printable)},
          {"packets", capture.packets},
          {"rdma_packets", capture.rdma_packets},
          {"first_time_ns", capture.first_time},
          {"last_time_ns", capture.last_time},
          {"contents", contents},
          {"taps", array_of(capture.taps, tap_json)},
          {"hops", array_of(capture.hops, hop_json)},
          {"routes", array_of(capture.routes, route_json)},
          {"findings", array_of(capture.findings, finding_json)},
          {"unlisted", array_of(capture.unlisted, unlisted_json)}};
}

json::object states_json(const Group& group, json::object object = {}) {
  for (const State state : {State::kFailed, State::kInconclusive, State::kRecovered, State::kHealthy})
    object[name_of(state)] = group.count(state);
  return object;
}

json::object rollup_json(const Report& report) {
  const RollUp rollup = roll_up(report);
  json::object object{{"captures", report.captures.size()},
                      {"unread", rollup.unread},
                      {"packets", rollup.packets},
                      {"rotated_files", rollup.rotated_files},
                      {"other_failures", rollup.other_failures},
                      {"connections", states_json(rollup.all)}};
  for (const Grouping& grouping : rollup.groupings) {
    object[grouping.key] = array_of(grouping.groups, [](const Group& group) {
      return states_json(group, {{"name", group.name}, {"example", group.example}});
    });
  }
  return object;
}

// Writes `head` with one more member, a list whose items are written one at a time, so that only one is in memory.
template <typename Range, typename Write>
void write_with_list(std::ostream& out, const json::object& head, std::string_view name, const Range& items,
                     Write write) {
  const std::string text = json::serialize(head);
  out << std::string_view(text).substr(0, text.size() - 1) << ",\"" << name << "\":[";
  const char* separator = "\n";
  for (const auto& item : items) {
    out << separator;
    write(item);
    separator = ",\n";
  }
  out << "]}";
}

}  // namespace

void write_json(const Report& report, std::ostream& out, const std::optional<session::Shard>& shard) {
  json::object head{{"schema", kJsonSchema}, {"skipped_files", report.skipped_files}};
  if (shard) {
    head["shard"] = {{"index", shard->index},
                     {"count", shard->count},
                     {"inputs", shard->inputs},
                     {"places", array_of(shard->places)}};
    if (const auto& settings = shard->settings) {
      head["shard"].as_object()["settings"] = {
          {"udp_port", settings->udp_port}, {"context", settings->context}, {"profile", settings->profile}};
    }
  }
  head["rollup"] = rollup_json(report);
  write_with_list(out, head, "captures", report.captures, [&](const CaptureReport& capture) {
    write_with_list(out, capture_head(capture), "connections", capture.connections,
                    [&](const ConnectionReport& connection) { out << json::serialize(connection_json(connection)); });
  });
  out << '\n';
}

}  // namespace rocescope::report
