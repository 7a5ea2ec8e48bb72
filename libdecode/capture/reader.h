#pragma once

#include <memory>
#include <string>

#include "libdecode/capture/byte_source.h"
#include "libdecode/capture/frame_source.h"

namespace rocescope::capture {

// Reads pcap or pcapng, plain or compressed, as its content shows. Throws NotACapture or ReadError.
std::unique_ptr<FrameSource> open_capture(std::unique_ptr<ByteSource> bytes);

// The same for a file, or for standard input if the path is "-".
std::unique_ptr<FrameSource> open_capture(const std::string& path);

}  // namespace rocescope::capture
