#include "libdecode/session/shard.h"

#include <fmt/core.h>

#include <stdexcept>

namespace rocescope::session {
namespace {

constexpr std::string_view kMissing = "missing, so the report is incomplete";

// The option that they differ in, if any.
std::string_view difference(const Shard::Settings& one, const Shard::Settings& other) {
  if (one.udp_port != other.udp_port) return "--udp-port";
  if (one.context != other.context) return "--context";
  return one.profile != other.profile ? "--profile" : "";
}

// By shard number, from 1; null where one is missing. Empty for whole reports.
std::vector<const Part*> by_number(const std::vector<Part>& parts) {
  const Part& first = parts.front();
  std::vector<const Part*> numbered(first.shard ? first.shard->count + 1 : 0);
  const Part* stated = nullptr;  // The last with settings.
  Shard::Settings settings;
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
    if (const auto& own = part.shard->settings) {
      if (const std::string_view option = difference(settings, *own); stated != nullptr && !option.empty())
        refuse(*stated, fmt::format("they differ in {}; give every shard the same options", option));
      stated = &part;
      settings = *own;
    }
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
  if (!missing.empty()) whole.captures.push_back({.files = {missing}, .error = std::string(kMissing)});
  return whole;
}

bool is_missing_shards(const CaptureReport& capture) { return capture.error == kMissing; }

}  // namespace rocescope::session
