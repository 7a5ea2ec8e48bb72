#pragma once

#include <cstddef>
#include <cstdint>

namespace rocescope {

inline constexpr std::size_t kCacheLine = 64;

// Asks for `lines` cache lines from `offset` bytes into an object. Any address will do, null too.
[[gnu::always_inline]] inline void prefetch(const void* object, std::size_t lines, std::ptrdiff_t offset = 0) {
  const std::uintptr_t from = reinterpret_cast<std::uintptr_t>(object) + static_cast<std::uintptr_t>(offset);
#pragma GCC unroll 8
  for (std::size_t line = 0; line < lines; ++line) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): adding to a null pointer would be undefined.
    __builtin_prefetch(reinterpret_cast<const void*>(from + kCacheLine * line));
  }
  // Otherwise GCC takes a function that only prefetches for one without effect, and drops its calls.
  asm volatile("");
}

// The same for memory that is about to be overwritten, and that another core has read: taking it back one store at a
// time is slow. Compilers use this instruction only where all processors have it; the others ignore it.
[[gnu::always_inline]] inline void prefetch_to_write(const void* object, std::size_t lines, std::size_t offset) {
#ifdef __x86_64__
  for (std::size_t line = 0; line < lines; ++line)
    asm volatile("prefetchw (%0)" : : "r"(reinterpret_cast<std::uintptr_t>(object) + offset + kCacheLine * line));
#else
  prefetch(object, lines, static_cast<std::ptrdiff_t>(offset));
#endif
}

}  // namespace rocescope
