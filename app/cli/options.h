#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "app/cli/command.h"

namespace rocescope::cli {

struct Option {
  std::string_view name;   // "output" or "output,o".
  std::string_view value;  // "FILE"; empty for a switch.
  std::string_view help;
};

// A command's help and options.
struct Syntax {
  std::string_view usage;
  std::vector<Option> options;
  std::string_view examples;
};

// A parsed command line. Everything here throws UsageError for what the user got wrong.
class Options {
 public:
  // Empty after --help, which it prints.
  static std::optional<Options> parse(const Syntax& syntax, Arguments arguments);

  const std::vector<std::string>& operands() const { return operands_; }
  bool has(const std::string& name) const { return values_.contains(name); }
  std::vector<std::string> all(const std::string& name) const;  // For an option that may be repeated.
  std::optional<std::string> text(const std::string& name) const;
  std::optional<std::uint64_t> number(const std::string& name, std::uint64_t least, std::uint64_t most) const;
  // The first choice if the option is absent.
  std::string choice(const std::string& name, std::initializer_list<std::string_view> choices) const;

 private:
  std::vector<std::string> operands_;
  std::map<std::string, std::vector<std::string>> values_;
};

}  // namespace rocescope::cli
