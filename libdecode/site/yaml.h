#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace rocescope::site {

// A file that the user wrote is wrong. The message is "FILE:LINE: cause".
class FileError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A value in a YAML (or JSON) file, read strictly: whatever is not as asked for throws FileError with its line.
// Keys match in any letter case and with - for _. An empty value counts as absent.
class Yaml {
 public:
  static constexpr std::size_t kLargestFile = 64 << 20;  // And as much again that aliases stand for.
  static constexpr std::size_t kDeepestNesting = 32;
  static constexpr std::size_t kMostValues = 4 << 20;  // Also after aliases are expanded.

  static Yaml load(const std::string& path);
  static Yaml parse(const std::string& text, const std::string& name);

  bool is_null() const;
  bool is_map() const;
  bool is_list() const;

  // Requires a map that has only these keys, each at most once. Call it before reading a map.
  void allow_keys(std::span<const std::string_view> keys) const;
  void allow_keys(std::initializer_list<std::string_view> keys) const {
    allow_keys(std::span(keys.begin(), keys.size()));
  }
  std::optional<Yaml> find(std::string_view key) const;
  Yaml at(std::string_view key) const;
  // For a map whose keys are the user's own names.
  std::vector<std::pair<std::string, Yaml>> members() const;
  // A single value counts as a list of one.
  std::vector<Yaml> items() const;

  const std::string& text() const;
  std::uint64_t number(std::uint64_t most = UINT64_MAX) const;  // Decimal or 0x hexadecimal.
  double real() const;
  bool flag() const;
  // The index of the word that it is, in any letter case.
  std::size_t choice(std::span<const std::string_view> words) const;
  std::size_t choice(std::initializer_list<std::string_view> words) const {
    return choice(std::span(words.begin(), words.size()));
  }

  [[noreturn]] void fail(const std::string& cause) const;

  struct Value;

 private:
  Yaml(std::shared_ptr<const std::string> name, std::shared_ptr<const Value> node, std::string key)
      : name_(std::move(name)), node_(std::move(node)), key_(std::move(key)) {}
  [[noreturn]] void fail_as(std::string_view expected) const;

  std::shared_ptr<const std::string> name_;
  std::shared_ptr<const Value> node_;
  std::string key_;  // That led to it, for messages.
};

}  // namespace rocescope::site
