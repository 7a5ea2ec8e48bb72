#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "libdecode/result/result.h"
#include "libdecode/site/context.h"

namespace rocescope::test {

// One Soft-RoCE run of tests/data, with what really happened in it.
struct LabCase {
  struct Connection {
    std::array<wire::Endpoint, 2> ends;
    bool faulty = false;
    wire::WcStatus status = wire::WcStatus::kSuccess;
  };

  std::string name;
  std::string scenario;  // "S1" to "S9", "healthy" or "other:...".
  std::string cause;
  std::filesystem::path requester;
  std::filesystem::path responder;
  std::vector<Connection> connections;
  site::Context context;

  bool healthy() const { return scenario == "healthy"; }
};

const std::vector<LabCase>& lab_cases();
const LabCase& lab_case(std::string_view name);

// The worst of the reported connections that have one of these ends; null if there is none.
const result::ConnectionReport* find_connection(const result::CaptureReport& report, const LabCase::Connection& truth);
// Every connection's ends, state, status, candidates and cause, one a line: all that a verdict decides.
std::string verdicts_of(const result::CaptureReport& report);
// The same for connections that are not healthy, and findings above a note. Empty if nothing raises an alarm.
std::string alarms_of(const result::CaptureReport& report);
// The pairings in the report that are not true ones.
std::string wrong_pairs(const result::CaptureReport& report, const LabCase& truth);
bool has_finding(const result::CaptureReport& report, std::string_view cause);

}  // namespace rocescope::test
