#pragma once

#include <cstddef>

namespace rocescope::flow {

// Asks for huge pages where the range holds whole ones. Best before the memory is touched.
void prefer_huge_pages(void* memory, std::size_t bytes);

template <typename Vector>
void reserve_on_huge_pages(Vector& vector, std::size_t size) {
  vector.reserve(size);
  prefer_huge_pages(vector.data(), size * sizeof(typename Vector::value_type));
}

// Makes `new` place the objects of one class side by side and, once they are many, on huge pages: with ordinary
// ones, a packet of one connection among 100,000 spends more time on address translation than on being followed.
template <typename Object>
struct Pooled {
  static void* operator new(std::size_t size);
  static void operator delete(void* object) noexcept;
};

}  // namespace rocescope::flow
