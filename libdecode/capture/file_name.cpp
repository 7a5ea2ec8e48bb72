#include "libdecode/capture/file_name.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <ctime>

namespace rocescope::capture {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::size_t kDumpcapDigits = 5;

bool is_digit(char each) { return kDigits.find(each) != std::string_view::npos; }

std::uint32_t value_of(std::string_view digits) {
  std::uint32_t value = 0;
  std::from_chars(digits.begin(), digits.end(), value);
  return value;
}

bool drop_suffix(std::string_view& text, std::initializer_list<std::string_view> suffixes) {
  for (const std::string_view suffix : suffixes) {
    if (!text.ends_with(suffix)) continue;
    text.remove_suffix(suffix.size());
    return true;
  }
  return false;
}

}  // namespace

FileName::FileName(std::string_view path) {
  drop_suffix(path, {".gz", ".zst", ".lz4", ".xz", ".bz2"});
  uncompressed = path;
  std::string_view stem = path.substr(0, path.find_last_not_of(kDigits) + 1);  // tcpdump -C counts after the name.
  counter = path.substr(stem.size());
  says_capture = drop_suffix(stem, {".pcap", ".pcapng", ".cap"});
  if (!says_capture && !drop_suffix(stem, {".dump"})) {
    stem = path;
    counter = path.substr(path.size());
  }

  // dumpcap's counter and time, and the usual patterns of tcpdump -G. A bare number may well name a host, and stays.
  std::string shape(stem);
  for (char& each : shape) {
    if (is_digit(each)) each = '0';
    if (std::string_view("_:.T ").find(each) != std::string_view::npos) each = '-';
  }
  std::string_view rest = shape;
  if (drop_suffix(rest, {"-00000-00000000000000"})) {
    by_dumpcap = true;
    counter = stem.substr(rest.size() + 1, kDumpcapDigits);
  } else if (drop_suffix(rest, {"-00000000000000-00000"})) {
    by_dumpcap = true;
    counter = stem.substr(stem.size() - kDumpcapDigits);
  } else if (drop_suffix(rest, {"0000-00-00-00-00-00", "0000-00-00-000000", "0000-00-00-00-00", "00000000-000000",
                                "00000000-0000", "00000000000000", "-000000000000", "-0000000000"})) {
    time = stem.substr(rest.size());
  }
  series = stem.substr(0, rest.size());
}

std::uint64_t FileName::number() const { return value_of(counter); }

std::optional<std::int64_t> FileName::seconds() const {
  constexpr std::size_t kEpochDigits = 10;
  std::string digits;
  std::ranges::copy_if(time, std::back_inserter(digits), is_digit);
  if (digits.empty()) return std::nullopt;
  if (digits.size() == kEpochDigits) return value_of(digits);
  digits += "00";  // The seconds may be left out.
  const auto field = [&](std::size_t at, std::size_t size) {
    return static_cast<int>(value_of(digits.substr(at, size)));
  };
  std::tm date{};
  date.tm_year = field(0, 4) - 1900;
  date.tm_mon = field(4, 2) - 1;
  date.tm_mday = field(6, 2);
  date.tm_hour = field(8, 2);
  date.tm_min = field(10, 2);
  date.tm_sec = field(12, 2);
  return timegm(&date);
}

std::string FileName::sibling(std::uint64_t number) const {
  if (by_dumpcap) return fmt::format("{}*_{:0{}}*", series, number, kDumpcapDigits);
  return fmt::format("{}{:0{}}", uncompressed.substr(0, uncompressed.size() - counter.size()), number,
                     std::max<std::size_t>(counter.size(), 1));
}

}  // namespace rocescope::capture
