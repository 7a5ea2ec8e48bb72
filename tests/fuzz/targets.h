#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace rocescope::test {

// One way in for bytes from outside. `run` throws, or trips a sanitizer, only if the product is at fault.
struct FuzzTarget {
  // It lets the fuzzer change whole frames, numbers or values, and so get past the parser.
  enum class Shape { kBytes, kPcap, kText, kJson };

  std::string_view name;
  void (*run)(std::string_view input);
  std::vector<std::string> (*seeds)();
  Shape shape = Shape::kBytes;
};

std::span<const FuzzTarget> fuzz_targets();

}  // namespace rocescope::test
