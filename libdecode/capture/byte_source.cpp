#include "libdecode/capture/byte_source.h"

#include <archive.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "libdecode/capture/error.h"

namespace rocescope::capture {
namespace {

[[noreturn]] void throw_errno(const std::string& action) {
  throw ReadError(action + ": " + std::generic_category().message(errno));
}

class FileSource final : public ByteSource {
 public:
  explicit FileSource(const std::string& path)
      : descriptor_(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor_ < 0) throw_errno("cannot open");
    struct stat status {};
    if (fstat(descriptor_, &status) != 0) return;
    if (S_ISDIR(status.st_mode)) {
      close(descriptor_);
      throw ReadError("is a folder");
    }
    if (S_ISREG(status.st_mode)) size_ = static_cast<std::uint64_t>(status.st_size);
    // A larger pipe lets the writer run ahead; the default wakes both sides every 64 KiB.
    if (S_ISFIFO(status.st_mode)) fcntl(descriptor_, F_SETPIPE_SZ, 1 << 20);
  }
  FileSource(const FileSource&) = delete;
  FileSource& operator=(const FileSource&) = delete;
  ~FileSource() override { close(descriptor_); }

  std::size_t read(std::span<std::uint8_t> into) override {
    ssize_t count = 0;
    while ((count = ::read(descriptor_, into.data(), into.size())) < 0) {
      if (errno != EINTR) throw_errno("cannot read at offset " + std::to_string(consumed_));
    }
    consumed_ += static_cast<std::uint64_t>(count);
    return static_cast<std::size_t>(count);
  }

  std::optional<double> progress() const override {
    if (size_ == 0) return std::nullopt;
    return std::min(1.0, static_cast<double>(consumed_) / static_cast<double>(size_));
  }

  bool is_plain_file() const override { return size_ != 0; }

 private:
  int descriptor_;
  std::uint64_t size_ = 0;
  std::uint64_t consumed_ = 0;
};

class ArchiveSource final : public ByteSource {
 public:
  ArchiveSource(std::unique_ptr<ByteSource> source, std::vector<std::uint8_t> already_read)
      : source_(std::move(source)), input_(std::move(already_read)), unread_(input_.size()) {
    // Named one by one, because "all" includes filters that run external programs.
    for (const auto support :
         {archive_read_support_filter_gzip, archive_read_support_filter_zstd, archive_read_support_filter_lz4,
          archive_read_support_filter_xz, archive_read_support_filter_bzip2, archive_read_support_format_raw,
          archive_read_support_format_empty}) {
      support(archive_.get());
    }
    archive_entry* entry = nullptr;
    int status = archive_read_open(archive_.get(), this, nullptr, supply, nullptr);
    if (status == ARCHIVE_OK) status = archive_read_next_header(archive_.get(), &entry);
    finished_ = status != ARCHIVE_OK;
    if (status < ARCHIVE_OK) throw ReadError(failure());
  }

  std::size_t read(std::span<std::uint8_t> into) override {
    while (block_.empty() && !finished_) next_block();
    const std::size_t count = std::min(into.size(), block_.size());
    std::copy_n(block_.begin(), count, into.begin());
    block_ = block_.subspan(count);
    return count;
  }

  std::optional<double> progress() const override { return source_->progress(); }
  bool ended_early() const override { return ended_early_; }

 private:
  static constexpr std::size_t kInputSize = 128 << 10;

  static la_ssize_t supply(archive* handle, void* context, const void** data) {
    auto& self = *static_cast<ArchiveSource*>(context);
    try {
      if (self.unread_ == 0) {
        self.input_.resize(kInputSize);
        self.unread_ = self.source_->read(self.input_);
      }
    } catch (const std::exception& error) {
      archive_set_error(handle, EIO, "%s", error.what());
      return -1;
    }
    *data = self.input_.data();
    self.input_ended_ = self.unread_ == 0;
    return static_cast<la_ssize_t>(std::exchange(self.unread_, 0));
  }

  void next_block() {
    const void* data = nullptr;
    std::size_t size = 0;
    la_int64_t offset = 0;
    const int status = archive_read_data_block(archive_.get(), &data, &size, &offset);
    finished_ = status != ARCHIVE_OK;
    if (!finished_) block_ = {static_cast<const std::uint8_t*>(data), size};
    if (status >= ARCHIVE_OK) return;
    if (!input_ended_) throw ReadError(failure());
    ended_early_ = true;
  }

  std::string failure() const {
    const char* cause = archive_error_string(archive_.get());
    const la_int64_t offset = archive_filter_count(archive_.get()) > 0 ? archive_filter_bytes(archive_.get(), -1) : 0;
    return "damaged compressed data near offset " + std::to_string(offset) + ": " +
           (cause != nullptr ? cause : "the stream ends early");
  }

  std::unique_ptr<ByteSource> source_;
  std::vector<std::uint8_t> input_;
  std::size_t unread_;
  std::unique_ptr<archive, decltype(&archive_read_free)> archive_{archive_read_new(), archive_read_free};
  std::span<const std::uint8_t> block_;
  bool finished_ = false;
  bool input_ended_ = false;
  bool ended_early_ = false;
};

}  // namespace

std::unique_ptr<ByteSource> open_bytes(const std::string& path) { return std::make_unique<FileSource>(path); }

std::unique_ptr<ByteSource> decompress(std::unique_ptr<ByteSource> source, std::vector<std::uint8_t> already_read) {
  return std::make_unique<ArchiveSource>(std::move(source), std::move(already_read));
}

}  // namespace rocescope::capture
