#include "libdecode/flow/pooled.h"

#include <sys/mman.h>

#include <boost/pool/singleton_pool.hpp>
#include <cstdlib>

#include "libdecode/flow/half.h"

namespace rocescope::flow {
namespace {

constexpr std::size_t kHugePage = 2 << 20;
constexpr unsigned kFirstObjects = 32;

// The names are those that Boost.Pool asks for.
struct Pages {
  using size_type = std::size_t;           // NOLINT(readability-identifier-naming)
  using difference_type = std::ptrdiff_t;  // NOLINT(readability-identifier-naming)

  static char* malloc(size_type bytes) {
    const std::size_t unit = bytes > kHugePage * 7 / 8 ? kHugePage : kCacheLine;
    const std::size_t rounded = (bytes + unit - 1) / unit * unit;
    void* block = std::aligned_alloc(unit, rounded);
    if (block != nullptr) prefer_huge_pages(block, rounded);
    return static_cast<char*>(block);
  }
  static void free(char* block) { std::free(block); }
};

// A block holds as many objects as fill a huge page, beside the pool's own few bytes.
template <typename Object>
using Pool =
    boost::singleton_pool<Object, sizeof(Object), Pages, std::mutex, kFirstObjects, kHugePage / sizeof(Object) - 1>;

// AddressSanitizer sees no misuse inside a pool.
#if defined(__SANITIZE_ADDRESS__)
constexpr bool kUsesPool = false;
#elif defined(__clang__)
constexpr bool kUsesPool = !__has_feature(address_sanitizer);
#else
constexpr bool kUsesPool = true;
#endif

}  // namespace

void prefer_huge_pages(void* memory, std::size_t bytes) {
  if (std::align(kHugePage, kHugePage, memory, bytes) != nullptr)
    madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
}

template <typename Object>
void* Pooled<Object>::operator new(std::size_t size) {
  static_assert(alignof(Object) == kCacheLine);
  void* object = kUsesPool ? Pool<Object>::malloc() : Pages::malloc(size);
  if (object == nullptr) throw std::bad_alloc();
  return object;
}

template <typename Object>
void Pooled<Object>::operator delete(void* object) noexcept {
  if (kUsesPool) {
    Pool<Object>::free(object);
  } else {
    Pages::free(static_cast<char*>(object));
  }
}

template struct Pooled<Half>;
template struct Pooled<Lane>;

}  // namespace rocescope::flow
