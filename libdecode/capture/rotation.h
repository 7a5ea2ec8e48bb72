#pragma once

#include <memory>
#include <string>
#include <vector>

#include "libdecode/capture/frame_source.h"

// One capture that tcpdump or dumpcap spread over several files.
namespace rocescope::capture {

// The path without the counter or time that rotation adds: the same for all files of a series.
std::string series_name(std::string_view path);

// How far a joined source got.
struct Joined {
  std::vector<wire::FrameNumber> starts;  // The first frame of each file that was read.
  bool overlap = false;                   // The file after those begins before they end.
};

// Reads the files as one, and numbers the frames through. It ends before a file that overlaps the one before it in
// time, and after one that is cut short, since what follows would not continue it.
std::unique_ptr<FrameSource> open_joined(std::vector<std::string> paths, Joined* joined = nullptr);

// Whether a file that begins at `next` can continue one that lasted from `first` to `last`.
bool continues(Nanoseconds first, Nanoseconds last, Nanoseconds next);

}  // namespace rocescope::capture
