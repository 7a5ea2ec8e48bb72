#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "libdecode/capture/frame_source.h"
#include "libdecode/capture/inputs.h"

// One capture that tcpdump or dumpcap spread over several files.
namespace rocescope::capture {

// The path without the counter or time that rotation adds: the same for all files of a series.
std::string series_name(std::string_view path);

// Gathers the files of each series, in the order of their first packets, where the first of them stood.
// Files that were named one by one and belong to no series form one together.
std::vector<std::vector<Input>> group_rotated(std::span<const Input> inputs);

// Reads the files as one, and numbers the frames through. `starts` gets each file's first number as it is reached.
// A file that overlaps the one before it in time throws ReadError.
std::unique_ptr<FrameSource> open_joined(std::vector<std::string> paths,
                                         std::vector<wire::FrameNumber>* starts = nullptr);

// Whether a file that begins at `next` can continue one that lasted from `first` to `last`.
bool continues(wire::Nanoseconds first, wire::Nanoseconds last, wire::Nanoseconds next);

}  // namespace rocescope::capture
