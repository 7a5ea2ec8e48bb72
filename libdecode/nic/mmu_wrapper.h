#pragma once

#include <array>
#include <map>
#include <memory>
#include <span>
#include <stdexcept>

#include "libdecode/nic/rules.h"

namespace rocescope::nic {

// A verb was called wrongly. The message gives the cause.
class VerbError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A memory region, or a window onto one. One key serves as both lkey and rkey.
struct Region {
  std::uint32_t key = 0;
  std::uint64_t address = 0;  // In the host's memory. It is also the IOVA, unless the access is zero-based.
  std::uint64_t length = 0;
  std::uint32_t pd = 0;
  std::uint32_t access = 0;
  std::uint8_t window_type = 0;  // 0 for a region.
  std::uint32_t parent = 0;      // A window's region.
  std::uint32_t bound_qpn = 0;   // The only QP that a type 2 window serves.
};

// Keys, address translation, and the host's memory. Memory that was never written holds a pattern made from `seed`.
class MmuWrapper {
 public:
  static constexpr std::uint64_t kPageSize = 4096;
  static constexpr Picoseconds kPageFaultTime = 50 * kMicrosecond;

  struct Translation {
    KeyCheck check;
    std::uint64_t address = 0;  // In the host's memory.
    bool on_demand = false;
  };

  MmuWrapper(const wire::Address& host, std::uint64_t seed) : host_(host), seed_(seed) {}

  // Registers a region or binds a window. A region's key may be registered again, to change it. Throws VerbError.
  void add(const Region& region, const site::Profile& profile);
  void remove(std::uint32_t key);
  bool may_invalidate(std::uint32_t key, std::uint32_t pd, std::uint32_t qpn) const;
  std::vector<site::MemoryRegion> table() const;

  Translation translate(std::uint32_t key, std::uint32_t pd, std::uint32_t qpn, std::uint32_t access,
                        std::uint64_t iova, std::uint64_t length) const;
  // Whether these on-demand pages are mapped. Those that are not begin to fault in.
  bool touch(std::uint64_t address, std::uint64_t length, Picoseconds now);

  void read(std::uint64_t address, std::span<std::uint8_t> out) const;
  void write(std::uint64_t address, Bytes bytes);

 private:
  using Page = std::array<std::uint8_t, kPageSize>;
  struct Entry {
    Region region;
    site::MemoryRegion view;  // As the network sees it.
  };

  void check_window(const Region& window, const site::Profile& profile) const;
  void fill_pattern(std::uint64_t address, std::span<std::uint8_t> out) const;

  wire::Address host_;
  std::uint64_t seed_;
  std::map<std::uint32_t, Entry> entries_;
  std::map<std::uint64_t, std::unique_ptr<Page>> pages_;  // The page table; a frame is allocated on the first write.
  std::map<std::uint64_t, Picoseconds> mapped_at_;
};

}  // namespace rocescope::nic
