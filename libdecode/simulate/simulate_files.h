#pragma once

#include <string>

#include "libdecode/simulate/simulation.h"

namespace rocescope::simulate {

// Writes HOST.pcap for each tapped host, wc.log and context.yaml into `folder`, which it creates. After an error
// (capture::WriteError, or as for Simulation) the folder is as it was.
Outcome simulate_into(const Scenario& scenario, const std::string& folder);

// A completion as wc.log has it, without the newline.
std::string log_line(const Host& host, const nic::Completion& completion);

}  // namespace rocescope::simulate
