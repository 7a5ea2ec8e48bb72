#include "libdecode/site/log_records.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "libdecode/wire/text.h"

namespace rocescope::site {
namespace {

constexpr auto kNowhere = std::string_view::npos;
constexpr std::size_t kMostWriters = 16384;
constexpr std::size_t kLongestName = 128;
constexpr std::uint64_t kDumpReach = 1000;  // Lines of other ranks that may come between a CQE dump's own.
constexpr int kRemoteBanner = 1;            // The step that ends perftest's banner.

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// "9" stands for a digit.
bool fits(std::string_view text, std::string_view form) {
  return text.size() >= form.size() && std::ranges::equal(text.substr(0, form.size()), form, [](char c, char wanted) {
           return wanted == '9' ? is_digit(c) : c == wanted;
         });
}

bool is_time(std::string_view word) {
  if (word.empty() || !is_digit(word.front())) return false;
  if (fits(word, "9999-99-99") || fits(word, "9999/99/99") || fits(word, "99:99:99")) return true;
  const std::size_t end = std::min(word.find_first_not_of("0123456789."), word.size());
  const std::string_view unit = word.substr(end, word.find(':') - end);
  return unit.empty() ? std::ranges::count(word.substr(0, end), '.') == 1
                      : unit == "ns" || unit == "ps" || unit == "us";
}

// What launchers, loggers and programs put before a message.
struct Prefix {
  std::string writer;  // Tells ranks apart.
  std::string_view host;
  std::string time;
};

Prefix prefix_of(std::string_view text) {
  Prefix prefix;
  std::string_view thread;
  for (std::size_t at = 0; at < text.size();) {
    const auto separates = [](char c) { return c == ' ' || c == '\t' || c == '[' || c == ']' || c == '"'; };
    const auto end = static_cast<std::size_t>(std::find_if(text.begin() + at, text.end(), separates) - text.begin());
    std::string_view word = text.substr(at, end - at);
    at = end + 1;
    if (is_time(word)) {
      if (word.ends_with(':')) word.remove_suffix(1);
      if (prefix.time.size() < kLongestName / 4) prefix.time.append(prefix.time.empty() ? "" : " ").append(word);
      continue;
    }
    if (word.empty() || word.find(".c") != kNowhere) {
      // A source file's name differs from line to line; a host name may hold ".c" too, and has two colons.
      if (std::ranges::count(word, ':') < 2) continue;
    }
    prefix.writer.append(word).push_back(' ');
    // NCCL's and UCX's host:pid:tid.
    const std::size_t digits = word.find_last_not_of("0123456789:") + 1;
    const std::size_t colon = word.find(':', digits);
    if (colon == kNowhere || colon == 0 || word.ends_with(':') || word.find(':', colon + 1) == kNowhere) continue;
    const std::size_t start = word.rfind(':', colon - 1) + 1;
    thread = word.substr(start);
    prefix.host = word.substr(start, colon - start);
  }
  if (!thread.empty()) prefix.writer = thread;
  return prefix;
}

// libfabric and fabtests give seconds since 1970, between colons.
std::string_view epoch_in(std::string_view text) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (fits(text.substr(at), "9999999999:") && (at == 0 || !is_digit(text[at - 1]))) return text.substr(at, 10);
  }
  return {};
}

std::string writer_of(const LogShape& shape, LogLine line, std::size_t at) {
  // The kernel writes a record's lines together, each under another prefix.
  if (shape.family == LogFamily::kCqeDebug) return {};
  std::string_view before = line.text.substr(0, at);
  if (shape.family == LogFamily::kCeph) before = before.substr(0, line.lower.find("rdmastack"));
  return prefix_of(before).writer.substr(0, 2 * kLongestName);
}

// What an error quotes from its line.
std::array<std::string*, 8> names_in(LoggedError& error) {
  return {&error.time, &error.host_name, &error.device,      &error.transport,
          &error.link, &error.peer_name, &error.peer_device, &error.peer_mac};
}

template <typename Value>
void append(std::string& key, const std::optional<Value>& value) {
  const Value bytes = value.value_or(Value{});
  key.append(reinterpret_cast<const char*>(&bytes), sizeof bytes).push_back(value ? '+' : '-');
}

}  // namespace

LoggedError LogRecords::start(const LogShape& shape, LogLine line, std::size_t at, std::uint64_t number) const {
  LoggedError error{.file = log_.files.size() - 1, .line = number};
  const std::string_view before = line.text.substr(0, at);
  Prefix prefix = prefix_of(before);
  error.time = std::move(prefix.time);
  if (error.time.empty() && (shape.program == "libfabric" || shape.program == "fabtests"))
    error.time = epoch_in(before);
  if (shape.program == "NCCL" || shape.program == "UCX") error.host_name = prefix.host;
  error.qpn_of_either_end = shape.family == LogFamily::kFreeForm;
  return error;
}

void LogRecords::add(const LogShape& shape, LogLine line, std::size_t at, std::uint64_t number,
                     std::optional<wire::ResponderFlag> flag) {
  const auto fill = [&](LoggedError& error) {
    if (!error.status) {
      error.line = number;
      error.program = shape.program;
    }
    shape.anchor.extract_at(line, at, error);
    for (const LogPattern& field : shape.fields) field.extract(line, error);
    if (flag) error.flag = flag;
  };
  if (shape.family == LogFamily::kAlone || shape.family == LogFamily::kFreeForm) {
    Open whole{start(shape, line, at, number)};
    fill(whole.error);
    return close(whole);
  }
  if (open_.size() == kMostWriters) end_file();
  const auto [entry, is_new] = open_.try_emplace({shape.family, writer_of(shape, line, at)});
  Open& open = entry->second;
  // A banner lists each local QP and then each remote one, with their GIDs between.
  const bool in_banner = !is_new && shape.family == LogFamily::kPerftest && open.step <= kRemoteBanner &&
                         shape.step <= kRemoteBanner && (shape.step > 0 || !open.error.peer_qpn);
  if (in_banner) {
    open.several_qps = open.several_qps || shape.step == 0;
  } else if (is_new || shape.step <= open.step) {
    close(open);
    open = {start(shape, line, at, number)};
  }
  open.step = shape.step;
  fill(open.error);
  if (shape.family != LogFamily::kCqeDump) return;
  last_dump_ = entry->first;
  last_dump_line_ = number;
}

void LogRecords::add_other(LogLine line, std::uint64_t number) {
  if (!last_dump_ || number - last_dump_line_ > kDumpReach) return;
  LoggedError unused;
  const std::size_t at = extract_cqe_tail(line, unused);
  if (at == kNowhere) return;
  auto entry = open_.find({LogFamily::kCqeDump, prefix_of(line.text.substr(0, at)).writer});
  if (entry == open_.end()) entry = open_.find(*last_dump_);
  Open dump{{.file = log_.files.size() - 1, .line = number, .program = "mlx5"}};
  if (entry != open_.end()) {
    dump = std::move(entry->second);
    open_.erase(entry);
  }
  extract_cqe_tail(line, dump.error);
  close(dump);
}

void LogRecords::close(Open& open) {
  LoggedError& error = open.error;
  if (error.status == wire::WcStatus::kSuccess) error.status.reset();
  if (!error.status && !error.flag && !error.setup_errno && error.event.empty()) return;
  if (open.several_qps) error.qpn = error.peer_qpn = error.start_psn = error.peer_start_psn = error.rkey = std::nullopt;
  for (std::string* name : names_in(error)) {
    if (name->size() > kLongestName) *name = name->substr(0, kLongestName);
  }
  if (error.is_flush()) ++log_.flushes;

  identity_.assign(error.program).append(error.host_name).append(error.peer_name).append(error.event);
  identity_.append(error.device).push_back(static_cast<char>(error.side));
  append(identity_, error.status);
  append(identity_, error.flag);
  for (const auto& value : {error.setup_errno, error.qpn, error.peer_qpn}) append(identity_, value);
  append(identity_, error.qpn || error.is_flush() ? std::nullopt : error.rkey);
  append(identity_, error.address);
  append(identity_, error.peer_address);
  if (const auto known = index_.find(identity_); known != index_.end()) {
    LoggedError& first = log_.errors[known->second];
    error.count = ++first.count;
    if (std::tie(error.file, error.line) < std::tie(first.file, first.line)) first = std::move(error);
  } else if ((error.is_flush() ? kept_flushes_ : log_.errors.size() - kept_flushes_) < kMostLoggedErrors) {
    kept_flushes_ += error.is_flush() ? 1 : 0;
    index_.emplace(identity_, log_.errors.size());
    log_.errors.push_back(std::move(error));
  } else if (!error.is_flush()) {
    ++dropped_;
  }
}

void LogRecords::end_file() {
  for (auto& [writer, open] : open_) close(open);
  open_.clear();
  last_dump_.reset();
}

void LogRecords::finish() {
  for (LoggedError& error : log_.errors) {
    for (std::string* name : names_in(error)) *name = wire::printable(*name);
  }
  std::ranges::stable_sort(log_.errors, {}, [](const LoggedError& error) { return std::pair(error.file, error.line); });
  if (dropped_ > 0) {
    log_.warnings.push_back(fmt::format("the logs hold more than {} distinct errors; {} later ones were left out",
                                        kMostLoggedErrors, dropped_));
  }
}

}  // namespace rocescope::site
