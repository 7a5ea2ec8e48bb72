#pragma once

#include "libdecode/capture/inputs.h"
#include "libdecode/check/checker.h"
#include "libdecode/check/expectation.h"
#include "libdecode/site/logs/log.h"
#include "libdecode/wire/decode.h"

// From files to what `check` reports.
namespace rocescope::check {

struct CheckRequest {
  CheckOptions options;
  const site::Log* log = nullptr;
  std::optional<Expectation> expectation;
  unsigned jobs = 1;
};

struct CheckReport : Findings {
  std::string file;
  std::string profile;
  std::optional<std::string> error;  // What came before the damage is still checked.
  std::vector<std::string> warnings;
  std::uint64_t packets = 0;
  std::uint64_t rdma_packets = 0;
  std::optional<ExpectationResult> expectation;

  bool passed() const { return violations.empty() && (!expectation || expectation->met); }
};

// Empty for a file that a folder merely happens to hold. `on_progress` gets the share that is done.
std::optional<CheckReport> check_input(const capture::Input& input, const CheckRequest& request,
                                       const std::function<void(double)>& on_progress = {});

}  // namespace rocescope::check
