#pragma once

#include <span>

#include "libdecode/check/ledger.h"
#include "libdecode/check/model_state.h"
#include "libdecode/site/logs/log.h"

namespace rocescope::check {

// Compares each QP's first failed completion, and each responder's flag, with what the packets lead to.
// `at` is the host at whose port they were captured.
void check_log(std::span<const ModelState> states, const site::Log& log, const std::optional<wire::Address>& at,
               Findings& findings);

}  // namespace rocescope::check
