#pragma once

#include <cstdint>
#include <string_view>

namespace rocescope::flow {

// What a pairing of two directions rests on, strongest first.
enum class PairedBy : std::uint8_t { kNothing, kContext, kCm, kDeth, kPortHash, kPortAndPsn, kPsn, kOnlyCandidate };
std::string_view name_of(PairedBy evidence);

}  // namespace rocescope::flow
