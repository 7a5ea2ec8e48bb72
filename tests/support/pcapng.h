#pragma once

#include <cstdint>
#include <string>

namespace rocescope::test {

// Builds a pcapng section block by block.
class Pcapng {
 public:
  explicit Pcapng(bool big_endian) : big_endian_(big_endian) {
    block(0x0A0D0D0A, number(0x1A2B3C4D, 4) + number(1, 2) + number(0, 2) + number(UINT64_MAX, 8));
  }

  std::string number(std::uint64_t value, int size) const {
    std::string bytes;
    for (int index = 0; index < size; ++index)
      bytes += static_cast<char>(value >> 8 * (big_endian_ ? size - 1 - index : index));
    return bytes;
  }
  std::string option(int code, const std::string& value) const {
    return number(code, 2) + number(value.size(), 2) + padded(value);
  }
  void block(std::uint32_t type, const std::string& body) {
    text += number(type, 4) + number(padded(body).size() + 12, 4) + padded(body) + number(padded(body).size() + 12, 4);
  }
  void interface(int link, int snap_length, const std::string& options = {}) {
    block(1, number(link, 2) + number(0, 2) + number(snap_length, 4) + options);
  }
  void packet(int id, std::uint64_t ticks, const std::string& bytes) {
    block(6, number(id, 4) + number(ticks >> 32, 4) + number(ticks, 4) + number(bytes.size(), 4) +
                 number(bytes.size(), 4) + bytes);
  }

  std::string text;

 private:
  static std::string padded(const std::string& bytes) { return bytes + std::string(-bytes.size() % 4, '\0'); }
  bool big_endian_;
};

}  // namespace rocescope::test
