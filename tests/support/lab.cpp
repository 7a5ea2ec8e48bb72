#include "tests/support/lab.h"

#include <algorithm>
#include <boost/json/parse.hpp>

#include "libdecode/report/analyze/text.h"
#include "libdecode/wire/qp_state.h"
#include "tests/support/files.h"

namespace rocescope::test {
namespace {

namespace json = boost::json;

std::string text_of(const json::value& value) { return value.is_null() ? "" : std::string(value.as_string()); }

std::optional<std::uint32_t> number_of(const json::value& object, std::string_view key) {
  if (object.is_null() || object.at(key).is_null()) return std::nullopt;
  return object.at(key).to_number<std::uint32_t>();
}

wire::Endpoint end_of(const json::value& connection, const std::string& side) {
  return {*wire::Address::parse(text_of(connection.at(side + "_ip"))), number_of(connection, side + "_qpn")};
}

LabCase read_case(const std::filesystem::path& folder) {
  const json::value truth = json::parse(read_file(folder / "truth.json"));
  LabCase lab{folder.filename(), text_of(truth.at("scenario")), text_of(truth.at("cause")), folder / "requester.pcap",
              folder / "responder.pcap"};
  const json::value& qp = truth.at("qp");
  const json::array regions =
      truth.at("memory_regions").is_null() ? json::array() : truth.at("memory_regions").as_array();
  for (const json::value& each : truth.at("connections").as_array()) {
    const LabCase::Connection connection{{end_of(each, "requester"), end_of(each, "responder")},
                                         each.at("faulty").as_bool(),
                                         *wire::wc_status_named(text_of(each.at("wc_status")))};
    lab.connections.push_back(connection);
    lab.context.queue_pairs[connection.ends[0]] = {
        connection.ends[1], {.retry_cnt = number_of(qp, "retry_cnt"), .rnr_retry = number_of(qp, "rnr_retry")}};
    lab.context.queue_pairs[connection.ends[1]].settings = {
        .max_dest_rd_atomic = number_of(qp, "max_dest_rd_atomic"),
        .pd = connection.faulty && !regions.empty() ? number_of(regions.front(), "qp_pd") : std::nullopt};
  }
  for (const json::value& region : regions) {
    std::uint32_t access = 0;
    for (const json::value& flag : region.at("access").as_array()) access |= *wire::access_named(text_of(flag));
    lab.context.memory_regions.push_back({lab.connections.front().ends[1].host, *number_of(region, "rkey"),
                                          region.at("addr").to_number<std::uint64_t>(), number_of(region, "length"),
                                          number_of(region, "pd"), access});
  }
  return lab;
}

bool shares_an_end(const result::ConnectionReport& connection, const LabCase::Connection& truth) {
  return std::ranges::find_first_of(connection.ends, truth.ends) != connection.ends.end();
}

std::string verdict_line(const result::ConnectionReport& connection) {
  std::string line = report::connection_text(connection) + " " + std::string(name_of(connection.state));
  if (connection.verdict)
    line += " " + report::status_text(*connection.verdict) + " " + report::cause_text(*connection.verdict);
  return line + "\n";
}

}  // namespace

const std::vector<LabCase>& lab_cases() {
  static const std::vector<LabCase> kCases = [] {
    std::vector<LabCase> cases;
    // Another folder of the same form lets the tests run on fresh seeds.
    const char* other =
        std::getenv("ROCESCOPE_LAB_DIR");  // NOLINT(concurrency-mt-unsafe): nothing sets the environment.
    for (const auto& folder : sorted_entries(other != nullptr ? other : ROCESCOPE_LAB_DIR))
      cases.push_back(read_case(folder));
    return cases;
  }();
  return kCases;
}

const LabCase& lab_case(std::string_view name) {
  const auto found = std::ranges::find(lab_cases(), name, &LabCase::name);
  if (found == lab_cases().end()) throw std::invalid_argument("no lab case is called " + std::string(name));
  return *found;
}

const result::ConnectionReport* find_connection(const result::CaptureReport& report, const LabCase::Connection& truth) {
  for (const std::size_t index : report.worst_first()) {
    if (shares_an_end(report.connections[index], truth)) return &report.connections[index];
  }
  return nullptr;
}

std::string verdicts_of(const result::CaptureReport& report) {
  std::string text;
  for (const result::ConnectionReport& connection : report.connections) text += verdict_line(connection);
  return text;
}

std::string alarms_of(const result::CaptureReport& report) {
  std::string text;
  const auto add = [&](const std::vector<result::Finding>& findings) {
    for (const result::Finding& finding : findings)
      text += finding.severity == result::Severity::kNote
                  ? ""
                  : std::string(name_of(finding.cause)) + ": " + finding.summary + "\n";
  };
  add(report.findings);
  for (const result::ConnectionReport& connection : report.connections) {
    if (connection.verdict) text += verdict_line(connection) + connection.verdict->summary() + "\n";
    add(connection.all_findings());
  }
  return text;
}

std::string wrong_pairs(const result::CaptureReport& report, const LabCase& truth) {
  std::string text;
  for (const result::ConnectionReport& connection : report.connections) {
    const bool known =
        std::ranges::any_of(truth.connections, [&](const auto& each) { return shares_an_end(connection, each); });
    const bool right = std::ranges::any_of(
        truth.connections, [&](const auto& each) { return std::ranges::is_permutation(connection.ends, each.ends); });
    if (known && !right && connection.ends[0].qpn && connection.ends[1].qpn)
      text += report::connection_text(connection) + " by " + std::string(name_of(connection.paired_by)) + "\n";
  }
  return text;
}

bool has_finding(const result::CaptureReport& report, std::string_view cause) {
  const auto among = [&](const std::vector<result::Finding>& findings) {
    return std::ranges::count(findings, result::cause_named(cause).value(), &result::Finding::cause) > 0;
  };
  return among(report.findings) || std::ranges::any_of(report.connections, [&](const auto& connection) {
           return among(connection.all_findings());
         });
}

}  // namespace rocescope::test
