#pragma once

#include <string>
#include <vector>

#include "libdecode/wire/packet.h"

namespace rocescope::report {

// A header or one of its fields, and the captured bytes that it comes from.
struct HeaderField {
  std::string name;
  std::string value;
  std::size_t offset = 0;
  std::size_t size = 0;
  std::vector<HeaderField> fields;
};

// The headers of `frame`, which decoded as `packet`, outermost first.
std::vector<HeaderField> header_tree(const wire::Frame& frame, const wire::Packet& packet);

}  // namespace rocescope::report
