#pragma once

#include <string>

#include "libdecode/flow/annotation.h"

namespace rocescope::report {

// What a packet's headers say: "1024 B, rkey 0x1234, 4096 bytes at 0x7f0000001000".
std::string fields_text(const wire::Segment& segment);

// What it meant: "resent, after a timeout". Empty for a packet in order.
std::string marks_text(std::uint16_t marks);

}  // namespace rocescope::report
