#pragma once

#include <boost/unordered/unordered_flat_map.hpp>

#include "libdecode/site/log_shapes.h"

namespace rocescope::site {

// Joins the lines of each writer into records, and folds repeated records.
class LogRecords {
 public:
  explicit LogRecords(Log& log) : log_(log) {}

  // The shape's anchor starts at `at`.
  void add(const LogShape& shape, LogLine line, std::size_t at, std::uint64_t number,
           std::optional<wire::ResponderFlag> flag);
  // A line of no shape, which may end a CQE dump.
  void add_other(LogLine line, std::uint64_t number);
  void end_file();
  void finish();

 private:
  struct Open {
    LoggedError error;
    int step = 0;
    bool several_qps = false;
  };
  using Writer = std::pair<LogFamily, std::string>;

  LoggedError start(const LogShape& shape, LogLine line, std::size_t at, std::uint64_t number) const;
  void close(Open& open);

  Log& log_;
  boost::unordered_flat_map<Writer, Open> open_;
  std::optional<Writer> last_dump_;
  std::uint64_t last_dump_line_ = 0;
  boost::unordered_flat_map<std::string, std::size_t> index_;  // Into log_.errors, by identity.
  std::string identity_;
  std::size_t kept_flushes_ = 0;
  std::uint64_t dropped_ = 0;
};

}  // namespace rocescope::site
