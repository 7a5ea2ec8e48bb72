#pragma once

#include <filesystem>
#include <vector>

#include "libdecode/result/result.h"
#include "libdecode/site/context.h"
#include "libdecode/wire/decode.h"

namespace rocescope::test {

// A frame that owns its bytes.
struct Recorded {
  Nanoseconds time = 0;
  std::vector<std::uint8_t> bytes;
  std::uint32_t wire_length = 0;
  wire::LinkType link = wire::LinkType::kEthernet;

  wire::Frame frame(wire::FrameNumber number = 1) const { return {number, time, bytes, wire_length, link}; }
  wire::Packet packet(wire::FrameNumber number = 1) const { return wire::decode(frame(number)); }
};

// A capture in memory, to be changed by a test.
using Recording = std::vector<Recorded>;

Recording load(const std::filesystem::path& path);
std::string save(const Recording& recording, const std::string& path);  // Returns the path.
result::CaptureReport analyze(std::span<const wire::Packet> packets);
result::CaptureReport analyze(const Recording& recording, const site::Context* context = nullptr,
                              flow::Observer* observer = nullptr);

}  // namespace rocescope::test
