#pragma once

#include <span>
#include <vector>

#include "libdecode/flow/quality.h"
#include "libdecode/wire/packet.h"

namespace rocescope::flow {

// One lane's requests and responses, given as in the file, in the order in which they passed the tap. Their stamps
// decide and, where a tool stamped them late, what can have caused what.
std::vector<wire::Segment> in_wire_order(std::span<const wire::Segment> segments, const Quality& quality);

}  // namespace rocescope::flow
