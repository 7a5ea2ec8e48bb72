#pragma once

#include <iosfwd>

#include "libdecode/report/page.h"
#include "libdecode/simulate/pipeline.h"

namespace rocescope::report {

void write_simulation_text(const simulate::Scenario& scenario, const simulate::Outcome& outcome, TextStyle style,
                           std::ostream& out);
void write_pipeline_text(const simulate::PipelineReport& report, TextStyle style, std::ostream& out);
void write_pipeline_json(const simulate::PipelineReport& report, std::ostream& out);

}  // namespace rocescope::report
