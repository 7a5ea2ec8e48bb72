#pragma once

#include <string>
#include <vector>

#include "libdecode/arbitration/result.h"

// What the text and the HTML page both say of a group.
namespace rocescope::report {

struct GroupTable {
  std::vector<std::string> heads;
  std::vector<std::vector<std::string>> rows;
  std::string footnote;
};

struct Fact {
  std::string label;
  std::string text;
};

std::string file_title(const arbitration::FileResult& file);
std::string group_summary(const arbitration::Group& group);
std::string verdict_text(arbitration::Verdict verdict);
std::string time_text(const arbitration::Group& group, double time);
// The reason, if one keeps every hypothesis undecided; else empty.
std::string common_obstacle(const arbitration::Group& group);
// Nothing for a case of one lane.
std::vector<Fact> case_facts(const arbitration::Group& group, const arbitration::CaseSummary& summary);
// The QPs that waited longest, and the fits. Empty tables are left out.
std::vector<GroupTable> group_tables(const arbitration::Group& group, std::size_t most_rows);

}  // namespace rocescope::report
