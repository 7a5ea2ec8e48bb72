#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace rocescope::capture {

// What a path says about a capture. It borrows the path.
struct FileName {
  explicit FileName(std::string_view path);

  std::string_view uncompressed;  // Without .gz and the like.
  std::string_view series;        // Without the counter or time that rotation adds: the same for all its files.
  std::string_view counter;       // Its digits; the first file of tcpdump -C has none.
  std::string_view time;          // What tcpdump -G added.
  bool by_dumpcap = false;
  bool says_capture = false;  // .pcap, .pcapng or .cap.

  std::uint64_t number() const;
  std::optional<std::int64_t> seconds() const;      // The time, in whichever zone it was written.
  std::string sibling(std::uint64_t number) const;  // What to call the file with that counter.
};

}  // namespace rocescope::capture
