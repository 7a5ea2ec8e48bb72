#include "libdecode/capture/staged_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <utility>

#include "libdecode/capture/error.h"

namespace rocescope::capture {

namespace fs = std::filesystem;

StagedFile::StagedFile(const std::string& destination) : destination_(destination) {
  std::error_code error;
  const fs::file_status status = fs::status(destination, error);
  if (fs::is_directory(status)) throw WriteError("cannot write " + destination + ": it is a folder");
  if (fs::exists(status) && !fs::is_regular_file(status)) return;
  // Renaming onto a link would replace the link instead of the file.
  if (fs::exists(status)) destination_ = fs::canonical(destination);

  const std::string staged =
      fs::path(destination_).replace_filename(fmt::format("{}{:08x}.part", kPrefix, std::random_device()()));
  descriptor_ = open(staged.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) throw WriteError("cannot write " + destination + ": " + std::generic_category().message(errno));
  staged_ = staged;
  if (fs::exists(status)) fs::permissions(staged_, status.permissions() | fs::perms::owner_write, error);
}

StagedFile::~StagedFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!staged_.empty()) unlink(staged_.c_str());
}

void StagedFile::commit() {
  if (staged_.empty()) return;
  std::error_code error;
  if (close(std::exchange(descriptor_, -1)) != 0) error.assign(errno, std::generic_category());
  if (!error) fs::rename(staged_, destination_, error);
  if (error) throw WriteError("cannot write " + destination_ + ": " + error.message());
  staged_.clear();
}

void write_file(const std::string& path, const std::function<void(std::ostream&)>& content) {
  StagedFile file(path);
  std::ofstream out(file.path(), std::ios::binary);
  content(out);
  out.close();
  if (!out) throw WriteError("cannot write " + path + ": " + std::generic_category().message(errno));
  file.commit();
}

}  // namespace rocescope::capture
