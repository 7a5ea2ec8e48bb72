#pragma once

#include <span>

#include "libdecode/replay/ledger.h"
#include "libdecode/replay/model_state.h"
#include "libdecode/site/log.h"

namespace rocescope::replay {

// Compares each QP's first failed completion, and each responder's flag, with what the packets lead to.
// `at` is the host at whose port they were captured.
void check_log(std::span<const ModelState> states, const site::Log& log, const std::optional<wire::Address>& at,
               Findings& findings);

}  // namespace rocescope::replay
