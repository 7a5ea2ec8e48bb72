#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "libdecode/capture/frame_source.h"
#include "libdecode/wire/decode.h"

namespace rocescope::capture {

struct ExtractOptions {
  // Ends each frame after its last header, as a snap length would. What the analysis reads of CM and network
  // control messages stays.
  bool cut_payloads = false;
  wire::DecodeOptions decode;
  std::function<void(double)> on_progress;  // May throw to give up.
};

// Copies the frames with these ascending numbers into a new pcap file, which appears whole or not at all.
// Throws ReadError if the source ends before the last of them, and WriteError.
void extract(FrameSource& source, std::span<const std::uint32_t> frames, const std::string& destination,
             const ExtractOptions& options = {});

}  // namespace rocescope::capture
