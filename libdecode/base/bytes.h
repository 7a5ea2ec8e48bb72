#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace rocescope {

using Bytes = std::span<const std::uint8_t>;

// Callers check the length once per header; these loads do not.
template <typename Integer>
Integer load_native(Bytes bytes, std::size_t offset) {
  Integer value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

// The build refuses big-endian hosts, so network order is always a swap.
inline std::uint16_t load_be16(Bytes bytes, std::size_t offset) {
  return __builtin_bswap16(load_native<std::uint16_t>(bytes, offset));
}
inline std::uint32_t load_be24(Bytes bytes, std::size_t offset) {
  return std::uint32_t{bytes[offset]} << 16 | load_be16(bytes, offset + 1);
}
inline std::uint32_t load_be32(Bytes bytes, std::size_t offset) {
  return __builtin_bswap32(load_native<std::uint32_t>(bytes, offset));
}
inline std::uint64_t load_be64(Bytes bytes, std::size_t offset) {
  return __builtin_bswap64(load_native<std::uint64_t>(bytes, offset));
}

// Writes the low `size` bytes of `value` in network order.
inline void store_be(std::span<std::uint8_t> bytes, std::size_t offset, std::size_t size, std::uint64_t value) {
  const std::uint64_t swapped = __builtin_bswap64(value << (64 - 8 * size));
  std::memcpy(bytes.data() + offset, &swapped, size);
}

}  // namespace rocescope
