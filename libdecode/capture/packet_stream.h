#pragma once

#include <array>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>

#include "libdecode/capture/frame_source.h"
#include "libdecode/wire/decode.h"

namespace rocescope::capture {

struct PacketBatch : FrameBatch {
  std::span<const wire::Packet> packets;  // One for each of `frames`.
  std::optional<double> progress;
};

// Decoded packets, in order. With `read_ahead`, a second thread reads and decodes, and the caller's thread
// joins in whenever it would otherwise wait.
class PacketStream {
 public:
  PacketStream(std::unique_ptr<FrameSource> source, wire::DecodeOptions options, bool read_ahead);
  PacketStream(const PacketStream&) = delete;
  PacketStream& operator=(const PacketStream&) = delete;
  ~PacketStream();

  // The next batch, valid until the next call; null at the end. Damage throws ReadError in its turn.
  const PacketBatch* next();
  // Stops reading, wherever the stream stands.
  SourceNotes close();

 private:
  struct Slot {
    PacketBatch batch;
    std::vector<wire::Packet> storage;
    std::exception_ptr error;
    bool ready = false;
  };
  static constexpr std::size_t kSlots = 4;

  bool can_produce() const { return !reading_ && !ended_ && started_ - released_ < kSlots; }
  void produce(std::unique_lock<std::mutex>& lock);
  void read_ahead();
  void stop();

  std::unique_ptr<FrameSource> source_;
  wire::DecodeOptions options_;
  bool may_read_ahead_;
  std::array<Slot, kSlots> slots_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::uint64_t started_ = 0;    // Batches whose reading began.
  std::uint64_t delivered_ = 0;  // Batches handed to the caller.
  std::uint64_t released_ = 0;   // Batches that the caller is done with.
  bool reading_ = false;
  bool ended_ = false;
  std::thread helper_;
};

}  // namespace rocescope::capture
