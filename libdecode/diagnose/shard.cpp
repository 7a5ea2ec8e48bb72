#include "libdecode/diagnose/shard.h"

#include <fmt/core.h>

#include <stdexcept>

namespace rocescope::diagnose {
namespace {

// By shard number, from 1; null where one is missing. Empty for whole reports.
std::vector<const Part*> by_number(const std::vector<Part>& parts) {
  const Part& first = parts.front();
  std::vector<const Part*> numbered(first.shard ? first.shard->count + 1 : 0);
  for (const Part& part : parts) {
    const auto refuse = [&](const Part& other, const std::string& why) {
      throw std::runtime_error(fmt::format("cannot merge {} with {}: {}", other.name, part.name, why));
    };
    if (part.shard.has_value() != first.shard.has_value()) refuse(first, "only one of them is a shard");
    if (!part.shard) continue;
    if (part.shard->count != first.shard->count)
      refuse(first, fmt::format("they are of runs with {} and {} shards", first.shard->count, part.shard->count));
    if (part.shard->inputs != first.shard->inputs)
      refuse(first, "they saw different lists of files; give every shard the same paths, and add no file meanwhile");
    const Part*& slot = numbered.at(part.shard->index);
    if (slot != nullptr) refuse(*slot, fmt::format("both are shard {}/{}", part.shard->index, part.shard->count));
    slot = &part;
  }
  return numbered;
}

}  // namespace

Report merge(std::vector<Part> parts) {
  if (parts.empty()) return {};
  const std::vector<const Part*> numbered = by_number(parts);
  Report whole;
  std::multimap<std::uint64_t, CaptureReport*> ordered;
  for (Part& part : parts) {
    whole.skipped_files += part.report.skipped_files;
    for (std::size_t index = 0; index < part.report.captures.size(); ++index)
      ordered.emplace(part.shard ? part.shard->places.at(index) : 0, &part.report.captures[index]);
  }
  for (const auto& [place, capture] : ordered) whole.captures.push_back(std::move(*capture));

  std::string missing;
  for (std::size_t number = 1; number < numbered.size(); ++number) {
    if (numbered[number] == nullptr)
      missing += fmt::format("{}shard {}/{}", missing.empty() ? "" : ", ", number, numbered.size() - 1);
  }
  if (!missing.empty()) whole.captures.push_back({.files = {missing}, .error = "missing, so the report is incomplete"});
  return whole;
}

}  // namespace rocescope::diagnose
