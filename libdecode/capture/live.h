#pragma once

#include <functional>
#include <memory>
#include <string>

#include "libdecode/capture/frame_source.h"

// Sources that have no end of their own.
namespace rocescope::capture {

// Called by the reading thread before each wait for packets, and so at least ten times a second. Once it returns
// false, the source delivers what is already on its way, and ends.
using Pulse = std::function<bool()>;

// Captures from a network interface, through an optional BPF filter. Throws ReadError.
std::unique_ptr<FrameSource> open_interface(const std::string& name, const std::string& filter, Pulse pulse);

// Whether the path, or standard input for "-", is a pipe or a socket.
bool is_pipe(const std::string& path);
bool is_regular_file(const std::string& path);  // Only such a file can be read twice.
// Reads a capture from a pipe. Throws ReadError.
std::unique_ptr<FrameSource> open_pipe(const std::string& path, Pulse pulse);

}  // namespace rocescope::capture
