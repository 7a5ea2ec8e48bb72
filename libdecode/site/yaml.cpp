#include "libdecode/site/yaml.h"

#include <fmt/core.h>
#include <fmt/ranges.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>
#include <sstream>

#include "libdecode/base/text.h"
#include "libdecode/capture/byte_source.h"
#include "libdecode/capture/error.h"

namespace rocescope::site {

// yaml-cpp's own tree takes a kilobyte a value, and cannot bound what aliases expand to.
struct Yaml::Value {
  enum class Type : std::uint8_t { kNull, kScalar, kList, kMap };
  Type type = Type::kNull;
  int line = 1;
  std::size_t values = 1;
  std::string text;
  std::size_t bytes = text.size();                     // Of all the text in it.
  std::vector<std::shared_ptr<const Value>> children;  // Of a map: key, value, key, value.
};

namespace {

using Value = Yaml::Value;
using Type = Value::Type;

std::string normalised(std::string_view word) {
  std::string result = lower_case(word);
  std::ranges::replace(result, '-', '_');
  return result;
}

std::string quoted(const std::string& text) {
  return "'" + printable(text.substr(0, 60)) + (text.size() > 60 ? "...'" : "'");
}

class TreeBuilder final : public YAML::EventHandler {
 public:
  std::shared_ptr<const Value> root = std::make_shared<Value>();

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { leaf(mark, anchor, Type::kNull, {}); }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& value) override {
    leaf(mark, anchor, Type::kScalar, value);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (!anchors_.contains(anchor)) throw YAML::ParserException(mark, "an alias refers to the value that holds it");
    aliased_bytes_ += anchors_.at(anchor)->bytes;
    if (aliased_bytes_ > Yaml::kLargestFile)
      throw YAML::ParserException(mark, "aliases stand for more than " + bytes_text(Yaml::kLargestFile));
    add(mark, anchors_.at(anchor), anchors_.at(anchor)->values);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(mark, anchor, Type::kList);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(mark, anchor, Type::kMap);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    std::shared_ptr<Value> node;
    YAML::Mark mark;
    YAML::anchor_t anchor;
  };

  void open(const YAML::Mark& mark, YAML::anchor_t anchor, Type type) {
    if (open_.size() == Yaml::kDeepestNesting)
      throw YAML::ParserException(mark, fmt::format("nested deeper than {} levels", Yaml::kDeepestNesting));
    open_.push_back({std::make_shared<Value>(Value{type, mark.line + 1}), mark, anchor});
  }
  void leaf(const YAML::Mark& mark, YAML::anchor_t anchor, Type type, const std::string& text) {
    open_.push_back({std::make_shared<Value>(Value{type, mark.line + 1, 1, text}), mark, anchor});
    close();
  }
  void close() {
    const Open done = std::move(open_.back());
    open_.pop_back();
    if (done.node->type == Type::kMap) merge_defaults(*done.node);
    if (done.anchor != YAML::NullAnchor) anchors_[done.anchor] = done.node;
    add(done.mark, done.node, 1);
  }
  void add(const YAML::Mark& mark, const std::shared_ptr<const Value>& node, std::size_t new_values) {
    values_ += new_values;
    if (values_ > Yaml::kMostValues)
      throw YAML::ParserException(mark, fmt::format("more than {} values", Yaml::kMostValues));
    if (!open_.empty()) {
      open_.back().node->children.push_back(node);
      open_.back().node->values += node->values;
      open_.back().node->bytes += node->bytes;
    } else if (node->type != Type::kNull) {
      if (root->type != Type::kNull) throw YAML::ParserException(mark, "a second document; put everything in one");
      root = node;
    }
  }
  // "<<: *defaults" takes the keys that the map does not have itself.
  static void merge_defaults(Value& map) {
    auto& children = map.children;
    const auto index_of = [&](const std::string& key) {
      std::size_t at = 0;
      while (at < children.size() && children[at]->text != key) at += 2;
      return at;
    };
    const std::size_t at = index_of("<<");
    if (at == children.size() || children[at + 1]->type != Type::kMap || children[at + 1]->children.size() > 256)
      return;
    const auto defaults = children[at + 1];
    children.erase(children.begin() + static_cast<std::ptrdiff_t>(at),
                   children.begin() + static_cast<std::ptrdiff_t>(at) + 2);
    for (auto key = defaults->children.begin(); key != defaults->children.end(); key += 2) {
      if (index_of((*key)->text) == children.size()) children.insert(children.end(), key, key + 2);
    }
  }

  std::vector<Open> open_;
  std::map<YAML::anchor_t, std::shared_ptr<const Value>> anchors_;
  std::size_t values_ = 0;
  std::size_t aliased_bytes_ = 0;
};

// yaml-cpp holds all of a bracketed value, at hundreds of bytes an item, before it tells of the first.
std::size_t values_by_punctuation(std::string_view text) {
  std::size_t count = 0;
  for (char last = 0; const char each : text) {
    count += each == ',' || each == '[' || each == '{' || (last == ':' && each == ' ') || (last == '"' && each == ':');
    last = each == ':' && last == '"' ? '\0' : each;
  }
  return count;
}

}  // namespace

Yaml Yaml::load(const std::string& path) {
  std::string text;
  try {
    const auto source = capture::open_bytes(path);
    std::array<std::uint8_t, 1 << 16> chunk{};
    while (const std::size_t count = source->read(chunk)) {
      text.append(chunk.begin(), chunk.begin() + count);
      if (text.size() > kLargestFile)
        throw FileError(fmt::format("{}: larger than the limit of {}", path, bytes_text(kLargestFile)));
    }
  } catch (const capture::ReadError& error) {
    throw FileError(fmt::format("{}: {}", path, error.what()));
  }
  return parse(text, path);
}

Yaml Yaml::parse(const std::string& text, const std::string& name) {
  if (values_by_punctuation(text) > kMostValues)
    throw FileError(fmt::format("{}: more than {} values", name, kMostValues));
  TreeBuilder builder;
  try {
    std::istringstream in(text);
    YAML::Parser parser(in);
    // The count ends a loop that yaml-cpp enters on some stray commas.
    for (int documents = 0; parser.HandleNextDocument(builder); ++documents) {
      if (documents == 16) throw FileError(name + ": not valid YAML");
    }
  } catch (const YAML::Exception& error) {
    throw FileError(fmt::format("{}:{}: {}", name, error.mark.line + 1, printable(error.msg)));
  }
  return {std::make_shared<std::string>(name), builder.root, {}};
}

bool Yaml::is_null() const { return node_->type == Type::kNull; }
bool Yaml::is_map() const { return node_->type == Type::kMap; }
bool Yaml::is_list() const { return node_->type == Type::kList; }

void Yaml::fail(const std::string& cause) const {
  throw FileError(fmt::format("{}:{}: {}", *name_, node_->line, cause));
}

void Yaml::fail_as(std::string_view expected) const {
  constexpr std::array<std::string_view, 4> kFound{"empty", "", "a list", "keys and values"};
  const std::string found = node_->type == Type::kScalar
                                ? quoted(node_->text)
                                : std::string(kFound.at(static_cast<std::size_t>(node_->type)));
  fail(fmt::format("{} must be {}, not {}", key_.empty() ? "this" : key_, expected, found));
}

void Yaml::allow_keys(std::span<const std::string_view> keys) const {
  if (!is_map()) fail_as(fmt::format("keys and values ({})", fmt::join(keys, ", ")));
  std::vector<bool> seen(keys.size());
  for (std::size_t at = 0; at < node_->children.size(); at += 2) {
    const Yaml key(name_, node_->children[at], "a key");
    const auto index = static_cast<std::size_t>(std::ranges::find(keys, normalised(key.text())) - keys.begin());
    if (index == keys.size())
      key.fail(fmt::format("unknown key {}; the keys here are {}", quoted(key.text()), fmt::join(keys, ", ")));
    if (seen[index]) key.fail(fmt::format("{} is given twice", keys[index]));
    seen[index] = true;
  }
}

std::optional<Yaml> Yaml::find(std::string_view key) const {
  if (!is_map()) fail_as("keys and values");
  for (std::size_t at = 0; at < node_->children.size(); at += 2) {
    const std::string& written = node_->children[at]->text;
    if (written.size() != key.size() || normalised(written) != key) continue;
    const auto& value = node_->children[at + 1];
    return value->type == Type::kNull ? std::nullopt : std::optional(Yaml(name_, value, std::string(key)));
  }
  return std::nullopt;
}

Yaml Yaml::at(std::string_view key) const {
  const auto value = find(key);
  if (!value) fail(fmt::format("{} is missing", key));
  return *value;
}

std::vector<std::pair<std::string, Yaml>> Yaml::members() const {
  if (!is_map()) fail_as("keys and values");
  std::vector<std::pair<std::string, Yaml>> result;
  for (std::size_t at = 0; at < node_->children.size(); at += 2) {
    const std::string key = Yaml(name_, node_->children[at], "a key").text();
    result.emplace_back(key, Yaml(name_, node_->children[at + 1], printable(key)));
  }
  return result;
}

std::vector<Yaml> Yaml::items() const {
  if (!is_list()) return is_null() ? std::vector<Yaml>{} : std::vector{*this};
  std::vector<Yaml> result;
  for (const auto& child : node_->children) {
    if (child->type != Type::kNull) result.push_back({name_, child, key_.empty() ? "an item" : "an item of " + key_});
  }
  return result;
}

const std::string& Yaml::text() const {
  if (node_->type != Type::kScalar) fail_as("a single value");
  return node_->text;
}

std::uint64_t Yaml::number(std::uint64_t most) const {
  std::string digits = text();
  std::erase_if(digits, [](char c) { return c == '_' || c == ' '; });
  // Logs print hexadecimal with leading zeros and no 0x, and YAML 1.1 would read that as octal.
  if (digits.size() > 2 && digits[0] == '0' && digits.find_first_not_of("0123456789") == std::string::npos &&
      parse_number(digits) > 7U) {
    fail(fmt::format("{} is ambiguous: write it without leading zeros, or with 0x if it is hexadecimal",
                     quoted(text())));
  }
  const auto value = parse_number(digits);
  if (!value || *value > most)
    fail_as(most == UINT64_MAX ? "a whole number, decimal or 0x..."
                               : fmt::format("a whole number from 0 to {}, decimal or 0x...", most));
  return *value;
}

double Yaml::real() const {
  const std::string& written = text();
  double value = 0;
  const auto [end, error] = std::from_chars(written.data(), written.data() + written.size(), value);
  if (error != std::errc() || end != written.data() + written.size() || !std::isfinite(value)) fail_as("a number");
  return value;
}

bool Yaml::flag() const { return choice({"true", "false", "yes", "no", "on", "off", "1", "0"}) % 2 == 0; }

std::size_t Yaml::choice(std::span<const std::string_view> words) const {
  const auto word = std::ranges::find(words, normalised(text()), normalised);
  if (word == words.end()) fail_as(fmt::format("one of {}", fmt::join(words, ", ")));
  return static_cast<std::size_t>(word - words.begin());
}

}  // namespace rocescope::site
