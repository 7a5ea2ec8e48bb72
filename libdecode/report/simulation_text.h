#pragma once

#include <iosfwd>

#include "libdecode/replay/pipeline.h"
#include "libdecode/report/page.h"

namespace rocescope::report {

void write_simulation_text(const replay::Scenario& scenario, const replay::Outcome& outcome, TextStyle style,
                           std::ostream& out);
void write_pipeline_text(const replay::PipelineReport& report, TextStyle style, std::ostream& out);
void write_pipeline_json(const replay::PipelineReport& report, std::ostream& out);

}  // namespace rocescope::report
