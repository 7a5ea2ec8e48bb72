#include "libdecode/capture/packet_stream.h"

#include <utility>

namespace rocescope::capture {
namespace {

// A thread costs more to start than a small file does to read.
constexpr std::uint64_t kBatchesBeforeHelp = 6;

}  // namespace

PacketStream::PacketStream(std::unique_ptr<FrameSource> source, wire::DecodeOptions options, bool read_ahead)
    : source_(std::move(source)), options_(options), may_read_ahead_(read_ahead) {}

PacketStream::~PacketStream() { stop(); }

SourceNotes PacketStream::close() {
  stop();
  return source_->notes();
}

void PacketStream::stop() {
  {
    const std::lock_guard lock(mutex_);
    ended_ = true;
  }
  changed_.notify_all();
  if (helper_.joinable()) helper_.join();
}

const PacketBatch* PacketStream::next() {
  std::unique_lock lock(mutex_);
  if (released_ < delivered_) slots_[released_++ % kSlots].ready = false;
  if (may_read_ahead_ && delivered_ == kBatchesBeforeHelp && !ended_)
    helper_ = std::thread(&PacketStream::read_ahead, this);
  changed_.notify_all();
  // Alone, one slot is enough and stays in the cache.
  if (!helper_.joinable() && !may_read_ahead_) started_ = delivered_ = released_ = 0;

  Slot& slot = slots_[delivered_ % kSlots];
  while (!slot.ready) {
    if (ended_ && delivered_ == started_) return nullptr;
    // Reading ahead from a pipe could block while a finished batch waits.
    const bool may_block = delivered_ < started_ && !slot.batch.progress;
    if (can_produce() && !may_block) {
      produce(lock);
    } else {
      changed_.wait(lock);
    }
  }
  ++delivered_;
  if (slot.error) std::rethrow_exception(std::exchange(slot.error, nullptr));
  return slot.batch.packets.empty() ? nullptr : &slot.batch;
}

// Reading is one thread's at a time; decoding is not.
void PacketStream::produce(std::unique_lock<std::mutex>& lock) {
  Slot& slot = slots_[started_++ % kSlots];
  PacketBatch& batch = slot.batch;
  reading_ = true;
  lock.unlock();
  bool more = false;
  try {
    more = source_->next(batch);
    if (slot.storage.size() < batch.frames.size()) slot.storage.resize(batch.frames.size());
  } catch (...) {
    slot.error = std::current_exception();
    more = false;
  }
  lock.lock();
  batch.progress = source_->progress();
  reading_ = false;
  ended_ = ended_ || !more;
  lock.unlock();
  changed_.notify_all();

  const std::size_t count = more ? batch.frames.size() : 0;
  for (std::size_t index = 0; index < count; ++index) wire::decode(batch.frames[index], options_, slot.storage[index]);
  batch.packets = std::span(slot.storage).first(count);
  lock.lock();
  slot.ready = true;
  changed_.notify_all();
}

void PacketStream::read_ahead() {
  std::unique_lock lock(mutex_);
  while (!ended_) {
    if (can_produce()) {
      produce(lock);
    } else {
      changed_.wait(lock);
    }
  }
}

}  // namespace rocescope::capture
