#pragma once

#include "libdecode/session/analyze.h"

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

// Reads the capture's files again, for these connections of it, which must have verdicts. An excerpt is empty if its
// file is gone, was replaced, or was a pipe.
std::vector<Excerpt> read_excerpts(const CaptureReport& capture, std::span<const std::size_t> connections,
                                   const AnalysisOptions& options);

}  // namespace rocescope::session
