#include "libdecode/report/analyze/json_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/json/monotonic_resource.hpp>
#include <boost/json/stream_parser.hpp>
#include <boost/json/value.hpp>

#include "libdecode/base/text.h"
#include "libdecode/capture/byte_source.h"
#include "libdecode/report/analyze/json.h"

namespace rocescope::report {
namespace {

namespace json = boost::json;
using namespace result;  // NOLINT(google-build-using-namespace): this file spells out that namespace's types.

constexpr std::uint64_t kLargestReport = 1 << 30;
// A report has a value for every 15 bytes or so, apart from its lists of numbers.
constexpr std::uint64_t kLeastBytesPerValue = 8;
constexpr std::uint64_t kDenseValues = 1 << 22;

void require(bool condition, const char* complaint) {
  if (!condition) throw std::runtime_error(complaint);
}

template <typename Value>
Value known(const std::optional<Value>& value) {
  require(value.has_value(), "a name is unknown");
  return *value;
}

template <typename Enum, typename Name>
Enum named(const json::value& value, Enum last, Name name) {
  for (int number = 0; number <= static_cast<int>(last); ++number) {
    if (name(static_cast<Enum>(number)) == std::string_view(value.as_string())) return static_cast<Enum>(number);
  }
  throw std::runtime_error("a name is unknown");
}

// The reports rely on what follows, which the analysis guarantees and a file does not.
void check_times(Nanoseconds first, Nanoseconds last) {
  constexpr Nanoseconds kLatest = Nanoseconds{1} << 62;  // On another tap's clock, a time can be negative.
  require(std::min(first, last) > -kLatest && std::max(first, last) < kLatest, "a time is out of range");
}

void check(const ConnectionReport& connection) {
  check_times(connection.first_time, connection.last_time);
  require(connection.verdict || connection.state == State::kHealthy, "a troubled connection has no verdict");
  require(connection.implied.timeout.value_or(0) <= 31, "a timeout is out of range");
  const TimeLost& lost = connection.time_lost;
  for (Nanoseconds sum = 0;
       const Nanoseconds each : {lost.timeouts, lost.rnr_waits, lost.go_back_n, lost.pauses, lost.selective_repeats})
    require(!__builtin_add_overflow(sum, each, &sum), "a time is out of range");
}

void check(const CaptureReport& capture) {
  const auto check_file = [&](std::size_t index) {
    require(index < capture.files.size(), "it names a file that is not there");
  };
  check_times(capture.first_time, capture.last_time);
  check_file(std::max<std::size_t>(capture.taps.size(), 1) - 1);
  for (const TapReport& tap : capture.taps) {
    if (!tap.clock) continue;
    check_file(tap.clock->reference);
    require(tap.clock->offset != INT64_MIN, "a time is out of range");
  }
  for (const HopReport& hop : capture.hops) check_file(std::max(hop.from, hop.to));
  for (const RouteReport& route : capture.routes) std::ranges::for_each(route.taps, check_file);
  for (const ConnectionReport& connection : capture.connections) {
    check(connection);
    check_file(connection.file);
    for (const Finding& finding : connection.findings) check_file(finding.file);
  }
  for (const Finding& finding : capture.findings) {
    check_file(finding.file);
    for (const std::size_t index : finding.connections)
      require(index < capture.connections.size(), "a finding names a connection that is not there");
  }
}

// Converts a value to the type of whatever it is assigned to.
class Node {
 public:
  Node(const json::value& value, std::string_view key) : value_(value), key_(key) {}

  Node operator[](std::string_view key) const {
    const json::value* member = value_.as_object().if_contains(key);
    if (member == nullptr) throw std::runtime_error(fmt::format("'{}' has no '{}'", key_, key));
    return {*member, key};
  }
  bool has(std::string_view key) const { return value_.as_object().contains(key); }
  const json::value& value() const { return value_; }

  // A null leaves the field as it is.
  template <typename Field>
  void to(Field& field) const {
    if (!value_.is_null()) read(*this, field);
  }
  template <typename Optional>
    requires requires(Optional field) { field.has_value(); }
  void to(Optional& field) const {
    if (!value_.is_null()) to(field.emplace(std::remove_reference_t<decltype(*field)>{}));
  }
  template <typename Field>
  void to(std::vector<Field>& list) const {
    for (const json::value& item : value_.as_array()) read(Node(item, key_), list.emplace_back());
  }
  template <typename List>
  void to_each(List& list) const {
    require(value_.as_array().size() == list.size(), "a list has the wrong length");
    for (std::size_t index = 0; index < list.size(); ++index) Node(value_.get_array()[index], key_).to(list[index]);
  }
  template <typename Enum>
  void to_name(Enum& field, Enum last) const {
    if (!value_.is_null()) field = named(value_, last, [](Enum each) { return name_of(each); });
  }

 private:
  template <typename Number>
    requires std::is_arithmetic_v<Number>
  static void read(const Node& node, Number& number) {
    number = node.value_.to_number<Number>();
  }
  static void read(const Node& node, bool& flag) { flag = node.value_.as_bool(); }
  static void read(const Node& node, std::string& text) { text = printable(node.value_.as_string()); }
  static void read(const Node& node, wire::Psn& psn) { psn = wire::Psn(node.value_.to_number<std::uint32_t>()); }
  static void read(const Node& node, wire::Address& host) {
    host = known(wire::Address::parse(node.value_.as_string()));
  }
  static void read(const Node& node, wire::WcStatus& status) {
    status = known(wire::wc_status_named(node.value_.as_string()));
  }
  static void read(const Node& node, Scenario& scenario) { scenario = known(scenario_named(node.value_.as_string())); }

  static void read(const Node& node, wire::Endpoint& end) {
    node["host"].to(end.host);
    node["qpn"].to(end.qpn);
  }

  static void read(const Node& node, Latency& latency) {
    node["samples"].to(latency.samples);
    node["p50_ns"].to(latency.p50);
    node["p90_ns"].to(latency.p90);
    node["p99_ns"].to(latency.p99);
    node["max_ns"].to(latency.max);
  }

  static void read(const Node& node, Finding& finding) {
    node["cause"].to(finding.cause);
    node["severity"].to_name(finding.severity, Severity::kError);
    node["frames"].to(finding.frames);
    node["file"].to(finding.file);
    node["summary"].to(finding.summary);
    node["next_step"].to(finding.next_step);
    if (node.has("connections")) node["connections"].to(finding.connections);
  }

  static void read(const Node& node, Request& request) {
    if (const json::value& name = node["operation"].value(); !name.is_null())
      request.operation = named(name, wire::Operation::kCnp, wire::operation_name);
    node["psn"].to(request.psn);
    if (!node.has("rkey")) return;
    node["rkey"].to(request.rkey);
    node["address"].to(request.address);
    node["length"].to(request.length);
  }

  static void read(const Node& node, Verdict& verdict) {
    node["wc_status"].to(verdict.wc_status);
    node["status_basis"].to_name(verdict.status_basis, StatusBasis::kInferred);
    node["candidates"].to(verdict.candidates);
    node["confidence"].to_name(verdict.confidence, Confidence::kAmbiguous);
    node["cause"].to(verdict.cause);
    node["frames"].to(verdict.frames);
    node["summary"].to(verdict.summary);
    node["next_step"].to(verdict.next_step);
    node["requester"].to(verdict.requester);
    node["request"].to(verdict.request);
    node["time_ns"].to(verdict.time);
    require(verdict.requester <= 1, "a requester is neither 0 nor 1");
  }

  static void read(const Node& node, Direction& direction) {
    node["network"].to_name(direction.network, wire::Network::kInfiniBand);
    node["dscp"].to(direction.dscp);
    node["vlan_tag"].to(direction.vlan);
    node["source_port"].to(direction.source_port);
    node["first_psn"].to(direction.first_psn);
  }

  static void read(const Node& node, EpisodeReport& episode) {
    node["kind"].to_name(episode.kind, static_cast<flow::Trouble>(flow::kTroubleCount - 1));
    node["recovered"].to(episode.recovered);
    node["psn"].to(episode.psn);
    node["frame"].to(episode.frame);
    node["cost_ns"].to(episode.cost);
    node["resends"].to(episode.resends);
    node["resent_bytes"].to(episode.resent_bytes);
    node["time_ns"].to(episode.time);
    node["naks"].to(episode.naks);
    node["after_progress"].to(episode.after_progress);
  }

  static void read(const Node& node, Operations& operations) {
    node["send"].to(operations.send);
    node["write"].to(operations.write);
    node["read"].to(operations.read);
    node["atomic"].to(operations.atomic);
  }

  static void read(const Node& node, TimeLost& lost) {
    node["timeouts"].to(lost.timeouts);
    node["rnr_waits"].to(lost.rnr_waits);
    node["go_back_n"].to(lost.go_back_n);
    node["pauses"].to(lost.pauses);
    if (node.has("selective_repeats")) node["selective_repeats"].to(lost.selective_repeats);
  }

  static void read(const Node& node, Implied& implied) {
    node["mtu"].to(implied.mtu);
    node["timeout"].to(implied.timeout);
    node["retry_cnt"].to(implied.retry_cnt);
  }

  static void read(const Node& node, ConnectionReport& connection) {
    node["ends"].to_each(connection.ends);
    connection.service = named(node["service"].value(), wire::Service::kVendor, wire::service_name);
    node["paired_by"].to_name(connection.paired_by, flow::PairedBy::kOnlyCandidate);
    node["state"].to_name(connection.state, State::kFailed);
    for (const auto& [name, field] : kCounterFields) node["counters"][name].to(connection.counters.*field);
    node["verdict"].to(connection.verdict);
    node["findings"].to(connection.findings);
    node["file"].to(connection.file);
    node["first_frame"].to(connection.first_frame);
    node["first_time_ns"].to(connection.first_time);
    node["last_time_ns"].to(connection.last_time);
    node["directions"].to_each(connection.directions);
    node["operations"].to(connection.operations);
    node["ack_latency"].to(connection.ack_latency);
    node["read_latency"].to(connection.read_latency);
    node["mark_to_cnp_ns"].to(connection.mark_to_cnp);
    node["cnp_to_rate_cut_ns"].to(connection.cnp_to_rate_cut);
    node["time_lost_ns"].to(connection.time_lost);
    node["implied"].to(connection.implied);
    node["episodes"].to(connection.episodes);
  }

  static void read(const Node& node, taps::Clock& clock) {
    node["reference"].to(clock.reference);
    node["offset_ns"].to(clock.offset);
    node["uncertainty_ns"].to(clock.uncertainty);
    node["drift_ppm"].to(clock.drift_ppm);
  }

  static void read(const Node& node, TapReport& tap) {
    node["packets"].to(tap.packets);
    node["rdma_packets"].to(tap.rdma_packets);
    node["missed"].to(tap.missed);
    node["unshared"].to(tap.unshared);
    node["offset_ns"].to(tap.offset);
    node["clock"].to(tap.clock);
  }

  static void read(const Node& node, HopReport& hop) {
    node["from"].to(hop.from);
    node["to"].to(hop.to);
    node["lost"].to(hop.lost);
    node["unconfirmed"].to(hop.unconfirmed);
    node["duplicated"].to(hop.duplicated);
    node["reordered"].to(hop.reordered);
    node["changed"].to(hop.changed);
    node["remarked"].to(hop.remarked);
    node["ce_marked"].to(hop.ce_marked);
  }

  static void read(const Node& node, RouteReport& route) {
    node["from"].to(route.from);
    node["to"].to(route.to);
    node["taps"].to(route.taps);
  }

  using Unlisted = std::pair<Traits, std::uint64_t>;
  static void read(const Node& node, Unlisted& unlisted) {
    auto& [traits, count] = unlisted;
    node["count"].to(count);
    node["state"].to_name(traits.state, State::kFailed);
    node["scenario"].to(traits.scenario);
    node["cause"].to(traits.cause);
    node["status"].to(traits.status);
    node["dscp"].to(traits.dscp);
    if (node["hosts"].value().is_null()) return;
    std::array<wire::Address, 2> hosts;
    node["hosts"].to_each(hosts);
    traits.link = std::minmax(hosts[0], hosts[1]);
  }

  static void read(const Node& node, CaptureReport& capture) {
    node["files"].to(capture.files);
    node["error"].to(capture.error);
    node["warnings"].to(capture.warnings);
    node["packets"].to(capture.packets);
    node["rdma_packets"].to(capture.rdma_packets);
    node["first_time_ns"].to(capture.first_time);
    node["last_time_ns"].to(capture.last_time);
    for (const auto& each : node["contents"].value().as_object())
      Node(each.value(), "contents").to(capture.contents[printable(each.key())]);
    node["taps"].to(capture.taps);
    node["hops"].to(capture.hops);
    node["routes"].to(capture.routes);
    node["findings"].to(capture.findings);
    node["connections"].to(capture.connections);
    std::vector<Unlisted> unlisted;
    if (node.has("unlisted")) node["unlisted"].to(unlisted);
    for (const auto& [traits, count] : unlisted) capture.unlisted[traits] += count;
    check(capture);
  }

  static void read(const Node& node, session::Shard::Settings& settings) {
    node["udp_port"].to(settings.udp_port);
    node["context"].to(settings.context);
    node["profile"].to(settings.profile);
  }

  static void read(const Node& node, session::Shard& shard) {
    node["index"].to(shard.index);
    node["count"].to(shard.count);
    node["inputs"].to(shard.inputs);
    node["places"].to(shard.places);
    if (node.has("settings")) node["settings"].to(shard.settings);
    require(shard.index >= 1 && shard.index <= shard.count && shard.count <= session::Shard::kMost,
            "it is no possible shard");
  }

  const json::value& value_;
  std::string_view key_;
};

json::value parse_file(const std::string& path) {
  const auto bytes = capture::decompress(capture::open_bytes(path));
  json::stream_parser parser;
  parser.reset(json::make_shared_resource<json::monotonic_resource>());
  std::vector<std::uint8_t> chunk(1 << 16);
  boost::system::error_code error;
  std::uint64_t total = 0;
  std::uint64_t values = 0;
  for (std::size_t size = 0; !error && (size = bytes->read(chunk)) > 0;) {
    total += size;
    values += std::count(chunk.begin(), chunk.begin() + static_cast<std::ptrdiff_t>(size), ',');
    if (total > kLargestReport)
      throw std::runtime_error(
          fmt::format("larger than the limit of {}; make more shards", bytes_text(kLargestReport)));
    // A value takes 24 bytes of memory however short its text is.
    require(values <= kDenseValues + total / kLeastBytesPerValue,
            "not a JSON report: its values are too many and short");
    parser.write(reinterpret_cast<const char*>(chunk.data()), size, error);
  }
  if (!error) parser.finish(error);
  if (error) throw std::runtime_error("not a JSON report: " + error.message());
  return parser.release();
}

session::Part part_of(const json::value& document) {
  const Node root(document, "report");
  int schema = 0;
  root["schema"].to(schema);
  if (schema != kJsonSchema) throw std::runtime_error(fmt::format("its schema is {}, not {}", schema, kJsonSchema));
  session::Part part;
  root["skipped_files"].to(part.report.skipped_files);
  root["captures"].to(part.report.captures);
  if (root.has("shard")) root["shard"].to(part.shard);
  require(!part.shard || part.shard->places.size() == part.report.captures.size(), "a capture has no place");
  return part;
}

}  // namespace

session::Part read_json(const std::string& path) {
  std::string_view stage;
  try {
    const json::value document = parse_file(path);
    stage = "not a report of rocescope analyze: ";
    session::Part part = part_of(document);
    part.name = path;
    return part;
  } catch (const std::bad_alloc&) {
    throw std::runtime_error("out of memory");
  } catch (const std::exception& error) {
    throw std::runtime_error(fmt::format("{}{}", stage, error.what()));
  }
}

}  // namespace rocescope::report
