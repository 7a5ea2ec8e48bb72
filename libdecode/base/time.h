#pragma once

#include <cstdint>

namespace rocescope {

// A duration, or a moment counted from the Unix epoch.
using Nanoseconds = std::int64_t;

inline constexpr Nanoseconds kMicrosecond = 1000;
inline constexpr Nanoseconds kMillisecond = 1000 * kMicrosecond;
inline constexpr Nanoseconds kSecond = 1000 * kMillisecond;

}  // namespace rocescope
