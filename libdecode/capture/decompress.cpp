#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "libdecode/capture/byte_source.h"
#include "libdecode/capture/codec.h"
#include "libdecode/capture/error.h"

namespace rocescope::capture {
namespace {

// A source with its first bytes put back.
class Rewound final : public ByteSource {
 public:
  Rewound(std::unique_ptr<ByteSource> source, std::vector<std::uint8_t> start)
      : source_(std::move(source)), start_(std::move(start)), unread_(start_) {}

  std::size_t read(std::span<std::uint8_t> into) override {
    if (unread_.empty()) return source_->read(into);
    const std::size_t count = std::min(into.size(), unread_.size());
    std::copy_n(unread_.begin(), count, into.begin());
    unread_ = unread_.subspan(count);
    return count;
  }

  std::optional<double> progress() const override { return source_->progress(); }
  bool ended_early() const override { return source_->ended_early(); }

 private:
  std::unique_ptr<ByteSource> source_;
  std::vector<std::uint8_t> start_;
  Bytes unread_;
};

class Decompressed final : public ByteSource {
 public:
  Decompressed(std::unique_ptr<ByteSource> source, std::unique_ptr<Codec> codec)
      : source_(std::move(source)), codec_(std::move(codec)) {}

  std::size_t read(std::span<std::uint8_t> into) override {
    into = into.first(std::min(into.size(), kLargestStep));
    while (damage_ == nullptr) {
      // Zeros may pad a stream.
      while (!in_stream_ && !unread_.empty() && unread_.front() == 0) consume(1);
      // The codec is asked before the source, which may block or end while the codec still holds content.
      if (in_stream_ || !unread_.empty()) {
        const Codec::Step step = codec_->step(unread_, into);
        consume(step.consumed);
        in_stream_ = !step.stream_ended;
        damage_ = step.damage;
        if (step.produced > 0) return step.produced;
      }
      if (damage_ == nullptr && unread_.empty() && !refill()) return 0;
    }
    throw ReadError(fmt::format("damaged compressed data near offset {}: {}", offset_, damage_));
  }

  std::optional<double> progress() const override { return source_->progress(); }
  bool ended_early() const override { return input_ended_ && (in_stream_ || source_->ended_early()); }

 private:
  static constexpr std::size_t kInputSize = 128 << 10;
  static constexpr std::size_t kLargestStep = 1 << 30;

  void consume(std::size_t count) {
    unread_ = unread_.subspan(count);
    offset_ += count;
  }
  bool refill() {
    unread_ = Bytes(input_).first(source_->read(input_));
    input_ended_ = unread_.empty();
    return !input_ended_;
  }

  std::unique_ptr<ByteSource> source_;
  std::unique_ptr<Codec> codec_;
  std::vector<std::uint8_t> input_ = std::vector<std::uint8_t>(kInputSize);
  Bytes unread_;
  std::uint64_t offset_ = 0;  // Of unread_.
  const char* damage_ = nullptr;
  bool in_stream_ = false;
  bool input_ended_ = false;
};

void read_magic(ByteSource& source, std::vector<std::uint8_t>& start) {
  std::uint8_t byte = 0;
  while (start.size() < Codec::kMagicSize && source.read({&byte, 1}) == 1) start.push_back(byte);
}

}  // namespace

std::unique_ptr<ByteSource> decompress(std::unique_ptr<ByteSource> source, std::vector<std::uint8_t> already_read) {
  // A compressed file may be compressed again for its transfer. The bound stops one that unpacks to itself.
  constexpr int kMostLayers = 4;
  for (int layer = 0; layer < kMostLayers; ++layer) {
    read_magic(*source, already_read);
    std::unique_ptr<Codec> codec = codec_for(already_read);
    source = std::make_unique<Rewound>(std::move(source), std::exchange(already_read, {}));
    if (!codec) break;
    source = std::make_unique<Decompressed>(std::move(source), std::move(codec));
  }
  return source;
}

}  // namespace rocescope::capture
