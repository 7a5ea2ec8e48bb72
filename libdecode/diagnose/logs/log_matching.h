#pragma once

#include <span>

#include "libdecode/diagnose/vocabulary.h"
#include "libdecode/site/logs/log.h"

// Which connection each logged error belongs to.
namespace rocescope::diagnose {

struct LogTarget {
  CaptureReport* capture;
  ConnectionReport* connection;
  std::size_t end;  // The one whose error it is.
};

struct LogMatch {
  std::vector<const site::LoggedError*> errors;  // Alike in all that tells connections apart on this wire.
  std::vector<LogTarget> targets;
  bool settled = false;  // Every target had the error. Otherwise they are candidates, and there may be none.
};

// Whether the wire shows trouble that ends in this error at this end.
bool wire_agrees(const site::LoggedError& error, const ConnectionReport& connection, std::size_t end);

std::vector<LogMatch> match_log(std::span<CaptureReport> captures, const site::Log& log);

}  // namespace rocescope::diagnose
