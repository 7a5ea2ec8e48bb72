#pragma once

#include <optional>
#include <string>

#include "libdecode/check/ledger.h"
#include "libdecode/result/result.h"

namespace rocescope::check {

// A test's intended outcome. With neither a scenario nor a status, no connection may fail.
struct Expectation {
  std::string name;
  std::optional<result::Scenario> scenario;  // A connection fails of it.
  std::optional<wire::WcStatus> status;
  bool allows_recovery = false;
};

// Takes "S1" to "S9", "healthy", "recovered" or a completion status.
std::optional<Expectation> expectation_named(std::string_view name);

struct ExpectationResult {
  std::string name;
  bool met = false;
  std::string actual;
};

// The fault that a met scenario injects on purpose becomes a note in `findings`, instead of a violation.
ExpectationResult compare(const Expectation& expectation, const result::CaptureReport& diagnosis, Findings& findings);

}  // namespace rocescope::check
