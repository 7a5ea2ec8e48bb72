#pragma once

#include <span>
#include <vector>

#include "libdecode/flow/half.h"

namespace rocescope::flow {

struct Match {
  Half* responder;
  Half* requester;
  PairedBy evidence;
};

// Pairs halves between two hosts by comparing the responses of each with the requests of the others.
// Ties stay unpaired. Unless it is `last_chance`, a pairing needs more evidence, since more will come.
std::vector<Match> match_by_psn(const HostPair& hosts, bool last_chance);

}  // namespace rocescope::flow
