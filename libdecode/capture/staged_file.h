#pragma once

#include <string>

namespace rocescope::capture {

// Makes a file appear whole or not at all: write to path(), then commit. Without a commit the destination
// stays as it was. A device or a pipe is written directly. Failures throw WriteError.
class StagedFile {
 public:
  explicit StagedFile(const std::string& destination);
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  const std::string& path() const { return staged_.empty() ? destination_ : staged_; }
  void commit();

 private:
  std::string destination_;
  std::string staged_;
};

}  // namespace rocescope::capture
