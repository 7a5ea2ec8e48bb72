#pragma once

#include "libdecode/diagnose/vocabulary.h"
#include "libdecode/site/logs/log.h"

namespace rocescope::diagnose {

struct ErrorAtEnd {
  const site::LoggedError* error;
  std::size_t end;
  bool one_of_several;  // The connection had this error, or another that looks the same.
};

// Revises a connection's verdict by everything that its two ends logged, in the order of the log.
void judge_by_log(ConnectionReport& connection, std::vector<ErrorAtEnd> logged, const site::Log& log);

}  // namespace rocescope::diagnose
