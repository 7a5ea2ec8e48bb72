#include "libdecode/arbitration/trace.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <boost/unordered/unordered_flat_map.hpp>
#include <charconv>
#include <cmath>
#include <utility>

#include "libdecode/base/text.h"

namespace rocescope::arbitration {
namespace {

constexpr std::size_t kLongestLine = 1 << 16;
constexpr std::size_t kMostTitleLines = 8;
constexpr std::size_t kMostRecordLines = 64;
// Within these, no square or ratio overflows.
constexpr double kSmallestNumber = 1e-15;
constexpr double kLargestNumber = 1e20;
constexpr std::string_view kWholeId = "a whole number, 0 or greater";
constexpr std::string_view kFiller = ",;\t\r \"";

enum Column : std::uint8_t {
  kId,
  kStart,
  kEnd,
  kProbe,
  kCase,
  kRun,
  kGroup,
  kMode,
  kWorkload,
  kIterations,
  kScheduler
};
constexpr std::array<std::string_view, 11> kColumns{"id",    "start", "end",      "probe",      "case",     "run",
                                                    "group", "mode",  "workload", "iterations", "scheduler"};

std::string_view stripped(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kFiller), text.size()));
  return text.substr(0, text.find_last_not_of(kFiller) + 1);
}

// Spaces that look like plain ones, or like nothing.
std::string with_plain_spaces(std::string_view line) {
  std::string text(line);
  if (std::ranges::all_of(line, [](unsigned char byte) { return byte < 0x80; })) return text;
  for (const char* space : {"\u00A0", "\u2007", "\u202F"}) boost::replace_all(text, space, " ");
  for (const char* nothing : {"\u200B", "\uFEFF"}) boost::replace_all(text, nothing, "");
  return text;
}

class Parser {
 public:
  void take(std::string_view raw) {
    ++lines_read_;
    const std::string line = with_plain_spaces(raw);
    if (!unclosed_.empty()) {
      if (lines_read_ - line_ >= kMostRecordLines) fail_unclosed();
      return take_row(std::exchange(unclosed_, {}) + " " + line);
    }
    line_ = lines_read_;
    const std::string_view content = stripped(line);
    if (content.empty()) return;
    if (content.starts_with('#')) return take_comment(content.substr(1));
    if (header_.empty()) return find_header(line);
    take_row(line);
  }

  Trace finish() {
    if (header_.empty()) refuse();
    if (!unclosed_.empty()) fail_unclosed();
    if (records_ == 0) fail("the trace has no records");
    for (Trace::Probe& probe : trace_.probes) {
      for (Trace::Experiment& experiment : probe.cases) {
        for (std::vector<Trace::Entry>& run : experiment.runs) sort_by_id(run);
      }
    }
    return std::move(trace_);
  }

  [[noreturn]] void refuse_long_line() {
    if (header_.empty()) refuse();
    line_ = lines_read_ + 1;
    fail(fmt::format("it is longer than {}", bytes_text(kLongestLine)));
  }

 private:
  [[noreturn]] void fail(const std::string& cause) const { throw BadTrace(fmt::format("line {}: {}", line_, cause)); }
  [[noreturn]] void fail_unclosed() const { fail("a quote is opened and not closed"); }
  [[noreturn]] void refuse() const {
    if (!near_header_.empty()) throw NotATrace(near_header_);
    throw NotATrace(fmt::format(
        "line {}: neither a capture nor a trace, which is UTF-8 text whose header names the columns id, start and end",
        first_title_ != 0 ? first_title_ : 1));
  }

  void take_comment(std::string_view text) {
    const std::size_t colon = text.find(':');
    if (colon == std::string_view::npos) return;
    const std::string key = lower_case(stripped(text.substr(0, colon)));
    const std::string value = printable(stripped(text.substr(colon + 1)));
    if (key == "device") trace_.device = value;
    if (key == "unit" && !value.empty()) trace_.unit = value;
    if (key == "schema" && value != "1") fail(fmt::format("schema {} is not known to this release", value));
  }

  // A quote counts only where it opens a field, and inside it two stand for one. False if it is left open.
  bool split(std::string_view line) {
    fields_.assign(1, {});
    bool quoted = false;
    bool blank = true;
    for (std::size_t at = 0; at < line.size(); ++at) {
      const char next = line[at];
      if (quoted && line.substr(at).starts_with(R"("")")) {
        fields_.back() += line[at++];
      } else if (next == '"' && (quoted || blank)) {
        quoted = !quoted;
      } else if (next == separator_ && !quoted) {
        fields_.emplace_back();
      } else {
        fields_.back() += next;
      }
      blank = !quoted && (next == separator_ || (blank && next == ' '));
    }
    for (std::string& field : fields_) boost::trim(field);
    return !quoted;
  }

  void take_row(const std::string& row) {
    if (split(row)) return take_record();
    if (row.size() > kLongestLine) fail_unclosed();
    unclosed_ = row;
  }

  void find_header(std::string_view line) {
    for (const char separator : {',', ';', '\t'}) {
      separator_ = separator;
      split(line);
      for (std::string& field : fields_) field = lower_case(field);
      std::vector<std::string_view> missing;
      for (const Column column : {kId, kStart, kEnd}) {
        if (std::ranges::count(fields_, kColumns[column]) == 0) missing.push_back(kColumns[column]);
      }
      if (missing.empty()) return take_header();
      if (missing.size() == 1 && near_header_.empty())
        near_header_ =
            fmt::format("line {}: the header lacks the column {}; a trace needs id, start and end", line_, missing[0]);
    }
    if (titles_++ == 0) first_title_ = line_;
    if (titles_ > kMostTitleLines) refuse();
  }

  void take_header() {
    header_ = fields_;
    for (std::size_t column = 0; column < kColumns.size(); ++column) {
      if (std::ranges::count(header_, kColumns[column]) > 1)
        fail(fmt::format("two columns are named {}", kColumns[column]));
      places_[column] = static_cast<std::size_t>(std::ranges::find(header_, kColumns[column]) - header_.begin());
    }
    for (const std::string& name : header_) {
      if (!name.empty() && std::ranges::count(kColumns, name) == 0)
        trace_.warnings.push_back(fmt::format("line {}: the column '{}' is not used", line_, printable(name)));
    }
    while (header_.back().empty()) header_.pop_back();
  }

  bool has(Column column) const { return places_[column] < header_.size(); }
  std::string_view text(Column column) const { return has(column) ? fields_[places_[column]] : std::string_view(); }

  [[noreturn]] void fail_as(Column column, std::string_view expected) const {
    fail(fmt::format("{} is '{}', and must be {}", kColumns[column], printable(text(column).substr(0, 40)), expected));
  }

  long double number(Column column, long double absent = 0) const {
    if (!has(column)) return absent;
    const std::string_view field = text(column);
    if (const auto whole = parse_number(field)) return static_cast<long double>(*whole);
    // Where semicolons separate the fields, a point may well separate thousands.
    if (separator_ == ';' && field.size() > 4 && field[field.size() - 4] == '.')
      fail_as(column, "written without separators of thousands, or in a file with commas between the fields");
    double value = 0;
    const auto [end, error] = std::from_chars(field.begin(), field.end(), value);
    if (error != std::errc() || end != field.end() ||
        !(value == 0 || (value >= kSmallestNumber && value <= kLargestNumber)))
      fail_as(column, column == kId           ? kWholeId
                      : column == kIterations ? "a number from 1 to 1e20"
                                              : "a number such as 1234 or 12.5: 0, or from 1e-15 to 1e20");
    return value;
  }

  // The index of a name among those of its kind, which `scope` sets apart. A new one is added to `items`.
  template <typename Item>
  std::size_t index_of(std::string& scope, Column column, std::vector<Item>& items, const auto& make) {
    scope.append(1, '\n').append(kColumns[column]).append(1, '\n').append(lower_case(text(column)));
    const auto [entry, added] = indexes_.try_emplace(scope, items.size());
    if (added) items.push_back(make(printable(text(column))));
    return entry->second;
  }

  void take_record() {
    while (fields_.size() > header_.size() && fields_.back().empty()) fields_.pop_back();
    if (fields_.size() != header_.size())
      fail(fmt::format("it has {}, and the header has {}", counted(fields_.size(), "field"), header_.size()));
    if (++records_ > kMostTraceRecords) fail(fmt::format("a trace has at most {} records", kMostTraceRecords));
    const long double id = number(kId);
    if (id != std::floor(id) || id > UINT64_MAX) fail_as(kId, kWholeId);
    Trace::Entry entry{static_cast<std::uint64_t>(id),
                       0,
                       number(kStart),
                       number(kEnd),
                       static_cast<double>(number(kWorkload, 1)),
                       static_cast<double>(number(kIterations, 1)),
                       line_};
    if (entry.end < entry.start) fail_as(kEnd, "no earlier than start");
    if (entry.iterations < 1) fail_as(kIterations, "at least 1");

    std::string scope;
    Trace::Probe& probe = trace_.probes[index_of(scope, kProbe, trace_.probes, [](const std::string& name) {
      return Trace::Probe{name.empty() ? "trace" : name};
    })];
    std::string mode_scope = scope;
    entry.mode = static_cast<std::uint32_t>(index_of(mode_scope, kMode, probe.modes, std::identity()));
    if (std::string own_scope = scope; has(kScheduler)) {
      if (text(kScheduler).empty()) fail_as(kScheduler, "a name or a number");
      entry.scheduler = static_cast<std::uint32_t>(index_of(own_scope, kScheduler, probe.schedulers, std::identity()));
    }
    Trace::Experiment& experiment = probe.cases[index_of(
        scope, kCase, probe.cases, [](const std::string& name) { return Trace::Experiment{name}; })];
    // Clocks compare only within a group, so each group of a run stands alone.
    scope.append(1, '\n').append(text(kGroup));
    experiment
        .runs[index_of(scope, kRun, experiment.runs, [](const std::string&) { return std::vector<Trace::Entry>(); })]
        .push_back(entry);
  }

  void sort_by_id(std::vector<Trace::Entry>& run) {
    std::ranges::stable_sort(run, {}, &Trace::Entry::id);
    const auto twice = std::ranges::adjacent_find(run, {}, &Trace::Entry::id);
    if (twice == run.end()) return;
    line_ = twice[1].line;
    fail(fmt::format("id {} is on line {} too, with the same probe, case, run and group", twice->id, twice->line));
  }

  Trace trace_;
  std::size_t lines_read_ = 0;
  std::size_t line_ = 0;  // Where the record at hand begins.
  std::size_t titles_ = 0;
  std::size_t first_title_ = 0;
  std::size_t records_ = 0;
  char separator_ = ',';
  std::string unclosed_;     // A record whose quote goes on in the next line.
  std::string near_header_;  // What to say of a line that was nearly a header.
  std::vector<std::string> header_;
  std::vector<std::string> fields_;
  std::array<std::size_t, kColumns.size()> places_{};
  boost::unordered_flat_map<std::string, std::size_t> indexes_;
};

}  // namespace

Trace read_trace(capture::ByteSource& bytes) {
  Parser parser;
  std::vector<std::uint8_t> chunk(kLongestLine);
  std::string line;
  bool after_return = false;
  while (const std::size_t count = bytes.read(chunk)) {
    for (const std::uint8_t byte : std::span(chunk).first(count)) {
      if (byte != '\n' && byte != '\r') {
        line.push_back(static_cast<char>(byte));
        if (line.size() > kLongestLine) parser.refuse_long_line();
      } else if (byte == '\r' || !after_return) {
        parser.take(line);
        line.clear();
      }
      after_return = byte == '\r';
    }
  }
  if (bytes.ended_early()) throw BadTrace("the compressed file is cut short");
  if (!line.empty()) parser.take(line);
  return parser.finish();
}

}  // namespace rocescope::arbitration
