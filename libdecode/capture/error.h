#pragma once

#include <stdexcept>

namespace rocescope::capture {

// An input cannot be read on. The message gives the cause and, for damage, the offset; the caller adds the file.
class ReadError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The input is readable, and is neither pcap nor pcapng.
class NotACapture : public ReadError {
 public:
  using ReadError::ReadError;
};

// An output cannot be written. The message names it.
class WriteError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace rocescope::capture
