#pragma once

#include <optional>
#include <string_view>

// Quantities with units, as users write them in scenarios and on the command line.
namespace rocescope::simulate {

enum class Quantity { kTime, kRate, kSize, kFrequency };

// In picoseconds, bits a second, bytes or Hz. Only a size, or a time of 0, may lack its unit.
std::optional<double> parse_quantity(std::string_view text, Quantity quantity);
std::string_view quantity_hint(Quantity quantity);  // "a time, such as 10us"

}  // namespace rocescope::simulate
