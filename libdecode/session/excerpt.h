#pragma once

#include "libdecode/session/session.h"

namespace rocescope::session {

struct ExcerptPacket {
  wire::Segment segment;
  std::uint16_t marks = 0;
  bool from_requester = false;
  bool evidence = false;
  std::uint64_t omitted = 0;  // The connection's packets between the one before and this.
};

// A connection's packets around the evidence for its verdict: at most about a hundred.
using Excerpt = std::vector<ExcerptPacket>;

// An excerpt for each of these connections of a capture, which must have verdicts.
using ExcerptSource = std::function<std::vector<Excerpt>(const CaptureReport&, std::span<const std::size_t>)>;

// Reads the capture's files again, for their packets' marks, and judges nothing. An excerpt is empty if its file is
// gone, was replaced, or was a pipe.
ExcerptSource excerpts_from_files(Settings settings = {});

}  // namespace rocescope::session
