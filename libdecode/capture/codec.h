#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "libdecode/base/bytes.h"

namespace rocescope::capture {

// One compression library's streaming decoder.
class Codec {
 public:
  static constexpr std::size_t kMagicSize = 4;

  struct Step {
    std::size_t consumed = 0;
    std::size_t produced = 0;
    bool stream_ended = false;     // All of it is out. The next step begins another, as in `cat a.gz b.gz`.
    const char* damage = nullptr;  // What is wrong with the input behind the bytes produced.
  };

  Codec() = default;
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;
  virtual ~Codec() = default;
  // `input` may be empty, to fetch what the library still holds. Neither span may reach 4 GiB.
  virtual Step step(Bytes input, std::span<std::uint8_t> output) = 0;
};

// The codec for a stream that starts with these bytes; null if it is not compressed.
std::unique_ptr<Codec> codec_for(Bytes start);

}  // namespace rocescope::capture
