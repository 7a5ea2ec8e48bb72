#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libdecode/arbitration/fit.h"
#include "libdecode/arbitration/hypothesis.h"
#include "libdecode/arbitration/order.h"
#include "libdecode/base/time.h"
#include "libdecode/wire/address.h"

namespace rocescope::arbitration {

// How a QP was served, over the whole capture. ACKs and copies of frames do not count.
struct Service {
  wire::Endpoint peer;
  std::uint64_t packets = 0;
  std::uint64_t bytes = 0;  // From the network header on.
  std::uint64_t bursts = 0;
  std::uint64_t longest_burst = 0;
  Nanoseconds longest_wait = 0;  // In the middle of a message or with a READ to answer, while others were served.
  std::uint64_t longest_wait_frame = 0;
  double share = 0;  // Of the sender's bytes.
};

struct Lane {
  std::optional<std::uint64_t> id;  // Empty for a QP whose number the capture does not show.
  std::string name;
  std::optional<Service> service;
};

// How a sender's port was used.
struct Port {
  std::uint64_t packets = 0;
  std::uint64_t most_at_once = 0;  // QPs in the middle of a message.
  std::uint64_t runs = 0;          // Spells of traffic with several QPs, of which the first are summarized.
  std::optional<double> rotation;  // The share of bursts that follow the same QP as that QP's last burst did.
  std::optional<double> fairness;  // Jain's index of the QPs' bytes.
  std::vector<Record> bursts;      // A stretch to draw, from where QPs first compete.
};

// A sender's QPs, or a probe's warps.
struct Group {
  std::string name;
  std::string time_unit;
  std::string size_unit;
  std::vector<Lane> lanes;
  std::vector<std::string> modes;
  std::optional<Port> port;
  std::vector<CaseSummary> cases;
  Judgements judgements;
  std::vector<Fit> fits;
  std::vector<std::string> notes;
};

struct FileResult {
  std::string file;
  std::string device;  // As a trace names it.
  std::optional<std::string> error;
  std::vector<std::string> warnings;
  std::vector<Group> groups;
};

}  // namespace rocescope::arbitration
