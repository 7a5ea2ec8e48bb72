#include "libdecode/nic/mmu_wrapper.h"

#include <fmt/core.h>

#include "libdecode/wire/qp_state.h"

namespace rocescope::nic {
namespace {

constexpr std::uint32_t kModifying = wire::kRemoteWrite | wire::kRemoteAtomic;

// Calls `visit(page, offset in it, bytes done, size)` for each piece of a range.
template <typename Visit>
void for_each_page(std::uint64_t address, std::uint64_t length, Visit visit) {
  for (std::uint64_t done = 0; done < length;) {
    const std::uint64_t offset = (address + done) % MmuWrapper::kPageSize;
    const std::uint64_t size = std::min(length - done, MmuWrapper::kPageSize - offset);
    visit((address + done) / MmuWrapper::kPageSize, offset, done, size);
    done += size;
  }
}

}  // namespace

void MmuWrapper::check_window(const Region& window, const site::Profile& profile) const {
  if (!profile.window_types.allows(window.window_type))
    throw VerbError(fmt::format("the profile {} has no type {} windows", profile.name, window.window_type));
  const auto parent = entries_.find(window.parent);
  if (parent == entries_.end() || parent->second.region.window_type != 0)
    throw VerbError(fmt::format("the window's region {:#x} is not registered", window.parent));
  const Region& region = parent->second.region;
  if (region.pd != window.pd) throw VerbError("a window and its region must be in one protection domain");
  if ((region.access & wire::kMwBind) == 0) throw VerbError("the window's region lacks mw_bind");
  if ((window.access & kModifying) != 0 && (region.access & wire::kLocalWrite) == 0)
    throw VerbError("a writable window needs local_write on its region");
  const site::MemoryRegion bounds{.address = region.address, .length = region.length};
  if (check_key(&bounds, std::nullopt, 0, window.address, window.length).passes == Known::kNo)
    throw VerbError("the window reaches outside its region");
  if (window.window_type == 1 && (window.access & wire::kZeroBased) != 0)
    throw VerbError("a type 1 window cannot be zero-based");
  if (window.window_type == 2 && entries_.contains(window.key))
    throw VerbError("a type 2 window must be invalidated before it is bound again");
}

void MmuWrapper::add(const Region& region, const site::Profile& profile) {
  if (region.address + region.length < region.address) throw VerbError("the region reaches past the last address");
  if (region.window_type != 0) {
    check_window(region, profile);
  } else if ((region.access & kModifying) != 0 && (region.access & wire::kLocalWrite) == 0) {
    throw VerbError("remote_write and remote_atomic require local_write");
  }
  const std::uint64_t iova = (region.access & wire::kZeroBased) != 0 ? 0 : region.address;
  entries_[region.key] = {region, {host_, region.key, iova, region.length, region.pd, region.access}};
}

void MmuWrapper::remove(std::uint32_t key) {
  if (!entries_.contains(key)) throw VerbError(fmt::format("the key {:#x} is not registered", key));
  for (const auto& [other, entry] : entries_) {
    if (entry.region.window_type != 0 && entry.region.parent == key)
      throw VerbError(fmt::format("the window {:#x} is still bound to this region", other));
  }
  entries_.erase(key);
}

bool MmuWrapper::may_invalidate(std::uint32_t key, std::uint32_t pd, std::uint32_t qpn) const {
  const auto found = entries_.find(key);
  if (found == entries_.end() || found->second.region.pd != pd) return false;
  const Region& region = found->second.region;
  if (region.window_type != 0) return region.window_type == 2 && region.bound_qpn == qpn;
  return std::ranges::none_of(entries_, [&](const auto& other) {
    return other.second.region.window_type != 0 && other.second.region.parent == key;
  });
}

std::vector<site::MemoryRegion> MmuWrapper::table() const {
  std::vector<site::MemoryRegion> regions;
  regions.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) regions.push_back(entry.view);
  return regions;
}

MmuWrapper::Translation MmuWrapper::translate(std::uint32_t key, std::uint32_t pd, std::uint32_t qpn,
                                              std::uint32_t access, std::uint64_t iova, std::uint64_t length) const {
  const auto found = entries_.find(key);
  if (found == entries_.end()) return {check_key(nullptr, pd, access, iova, length)};
  const auto& [region, view] = found->second;
  if (region.window_type == 2 && region.bound_qpn != qpn) return {{Known::kNo, wire::ResponderFlag::kPd}};
  const std::uint32_t backing = region.window_type != 0 ? entries_.at(region.parent).region.access : region.access;
  return {check_key(&view, pd, access, iova, length), region.address + (iova - *view.address),
          (backing & wire::kOnDemand) != 0};
}

bool MmuWrapper::touch(std::uint64_t address, std::uint64_t length, Picoseconds now) {
  bool present = true;
  for_each_page(address, length, [&](std::uint64_t page, auto... /*piece*/) {
    present = mapped_at_.try_emplace(page, now + kPageFaultTime).first->second <= now && present;
  });
  return present;
}

void MmuWrapper::fill_pattern(std::uint64_t address, std::span<std::uint8_t> out) const {
  for (std::uint8_t& byte : out) {
    byte = static_cast<std::uint8_t>(mix(address / 8, seed_) >> address % 8 * 8);
    ++address;
  }
}

void MmuWrapper::read(std::uint64_t address, std::span<std::uint8_t> out) const {
  for_each_page(address, out.size(),
                [&](std::uint64_t page, std::uint64_t offset, std::uint64_t done, std::uint64_t size) {
                  const auto frame = pages_.find(page);
                  if (frame == pages_.end()) return fill_pattern(address + done, out.subspan(done, size));
                  std::copy_n(frame->second->data() + offset, size, out.data() + done);
                });
}

void MmuWrapper::write(std::uint64_t address, Bytes bytes) {
  for_each_page(address, bytes.size(),
                [&](std::uint64_t page, std::uint64_t offset, std::uint64_t done, std::uint64_t size) {
                  std::unique_ptr<Page>& frame = pages_[page];
                  if (!frame) {
                    frame = std::make_unique<Page>();
                    fill_pattern(page * kPageSize, *frame);
                  }
                  std::copy_n(bytes.data() + done, size, frame->data() + offset);
                });
}

}  // namespace rocescope::nic
