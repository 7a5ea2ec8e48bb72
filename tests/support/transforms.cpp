#include "tests/support/transforms.h"

#include <algorithm>
#include <map>
#include <random>

#include "libdecode/wire/build.h"
#include "libdecode/wire/layers.h"

namespace rocescope::test {

Recording tunnelled(Recording recording, std::uint8_t protocol, const std::string& header) {
  for (Recorded& recorded : recording) {
    std::vector<std::uint8_t> outer(wire::kEthernetSize + wire::kIpv4Size);
    store_be(outer, 12, 4, 0x08004500);
    store_be(outer, 16, 2, wire::kIpv4Size + header.size() + recorded.wire_length);
    store_be(outer, 22, 2, 0x4000U | protocol);
    store_be(outer, 26, 8, 0xCB007101CB007102);
    outer.insert(outer.end(), header.begin(), header.end());
    recorded.bytes.insert(recorded.bytes.begin(), outer.begin(), outer.end());
    recorded.wire_length += static_cast<std::uint32_t>(outer.size());
  }
  return recording;
}

std::string bytes_of(std::initializer_list<int> values) { return {values.begin(), values.end()}; }

Recording in_vxlan(Recording recording) {
  return tunnelled(std::move(recording), wire::kIpUdp,
                   bytes_of({0xC0, 0, 0x12, 0xB5, 0xFF, 0xFF, 0, 0, 8, 0, 0, 0, 0, 0, 42, 0}));
}

Recording in_geneve(Recording recording) {
  return tunnelled(
      std::move(recording), wire::kIpUdp,
      bytes_of({0xC0, 0, 0x17, 0xC1, 0xFF, 0xFF, 0, 0, 2, 0, 0x65, 0x58, 0, 0, 42, 0, 1, 2, 0x80, 1, 0, 0, 0, 7}));
}

Recording in_erspan(Recording recording, int type) {
  const std::array headers{
      bytes_of({0, 0, 0x88, 0xBE}), bytes_of({0x10, 0, 0x88, 0xBE, 0, 0, 0, 1, 0x10, 0, 0, 1, 0, 0, 0, 0}),
      bytes_of({0x10, 0, 0x22, 0xEB, 0, 0, 0, 1, 0x20, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0})};
  return tunnelled(std::move(recording), wire::kIpGre, headers.at(type - 1));
}

Recording snapped(Recording recording, std::size_t length) {
  for (Recorded& recorded : recording) recorded.bytes.resize(std::min(length, recorded.bytes.size()));
  return recording;
}

Recording with_trailer(Recording recording) {
  for (Recorded& recorded : recording) {
    recorded.bytes.insert(recorded.bytes.end(), 16, 0xA5);
    recorded.wire_length += 16;
  }
  return recording;
}

Recording mirrored(const Recording& recording, Nanoseconds delay, int times) {
  Recording all;
  for (const Recorded& recorded : recording) {
    for (int copy = 0; copy < times; ++copy) all.emplace_back(recorded).time += copy * delay;
  }
  std::ranges::stable_sort(all, {}, &Recorded::time);
  return all;
}

Recording batched(Recording recording, const Queues& queues) {
  constexpr std::uint64_t kQueues = 4;
  std::mt19937_64 random(queues.seed);
  std::map<std::uint64_t, Nanoseconds> emptied;
  std::multimap<Nanoseconds, Recorded> file;
  for (Recorded& recorded : recording) {
    const std::uint64_t queue = queues.by == Queues::By::kPacket ? random() % kQueues : recorded.packet().source.hash();
    Nanoseconds& next = emptied[queue];
    if (next < recorded.time) next = recorded.time + static_cast<Nanoseconds>(random() % (2 * queues.period));
    if (queues.stamps_late) recorded.time = next;
    file.emplace(next, std::move(recorded));
  }
  recording.clear();
  for (auto& [time, recorded] : file) recording.push_back(std::move(recorded));
  return recording;
}

Recording with_coarse_clock(Recording recording, Nanoseconds tick) {
  for (Recorded& recorded : recording) recorded.time -= recorded.time % tick;
  return recording;
}

Recording thinned(Recording recording, double share_removed, unsigned seed) {
  std::mt19937 random(seed);
  std::erase_if(recording,
                [&](const Recorded&) { return static_cast<double>(random()) < share_removed * std::mt19937::max(); });
  return recording;
}

Recording sliced(const Recording& recording, std::size_t from, std::size_t to) {
  return {recording.begin() + static_cast<std::ptrdiff_t>(from), recording.begin() + static_cast<std::ptrdiff_t>(to)};
}

Recording only_from(Recording recording, const wire::Address& host) {
  std::erase_if(recording, [&](const Recorded& recorded) { return recorded.packet().source != host; });
  return recording;
}

Recording shifted(Recording recording, Nanoseconds offset, double drift_ppm) {
  const Nanoseconds start = recording.empty() ? 0 : recording.front().time;
  for (Recorded& recorded : recording)
    recorded.time += offset + static_cast<Nanoseconds>(static_cast<double>(recorded.time - start) * drift_ppm / 1e6);
  return recording;
}

Recording edited(Recording recording, const std::function<void(const wire::Packet&, std::span<std::uint8_t>)>& edit) {
  for (Recorded& recorded : recording) {
    const wire::Packet packet = recorded.packet();
    if (packet.kind != wire::Kind::kRdma) continue;
    edit(packet, recorded.bytes);
    if (packet.icrc == wire::Icrc::kGood) wire::reseal(recorded.bytes, packet);
  }
  return recording;
}

Recording with_source_port(Recording recording, const std::function<std::uint16_t(const wire::Packet&)>& port) {
  return edited(std::move(recording), [&](const wire::Packet& packet, std::span<std::uint8_t> bytes) {
    store_be(bytes, packet.upper_offset - wire::kUdpSize, 2, port(packet));
  });
}

Recording without_ip_ids(Recording recording) {
  return edited(std::move(recording), [](const wire::Packet& packet, std::span<std::uint8_t> bytes) {
    if (packet.network == wire::Network::kIpv4) store_be(bytes, packet.network_offset + 4U, 2, 0);
  });
}

}  // namespace rocescope::test
