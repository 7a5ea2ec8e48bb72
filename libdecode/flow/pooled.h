#pragma once

#include <cstddef>

namespace rocescope::flow {

// Makes `new` place the objects of one class side by side and, once they are many, on huge pages: with ordinary
// ones, a packet of one connection among 100,000 spends more time on address translation than on being followed.
template <typename Object>
struct Pooled {
  static void* operator new(std::size_t size);
  static void operator delete(void* object) noexcept;
};

}  // namespace rocescope::flow
