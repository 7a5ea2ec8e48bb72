#pragma once

#include <span>

#include "libdecode/site/logs/log_pattern.h"

namespace rocescope::site {

// Which lines can form one record. A record's lines come from one writer, in the order of their steps.
enum class LogFamily : std::uint8_t { kAlone, kFreeForm, kNccl, kUcx, kPerftest, kCqeDump, kCqeDebug, kCeph, kSuccess };

struct LogShape {
  std::string_view program;
  LogFamily family;
  int step;
  LogPattern anchor;               // Identifies the line, anywhere in it.
  std::vector<LogPattern> fields;  // Each is optional.
};

// Of the shapes that fit a line, the first applies.
std::span<const LogShape> log_shapes();

}  // namespace rocescope::site
