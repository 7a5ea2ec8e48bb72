#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "libdecode/wire/frame.h"

struct pcap;
struct pcap_dumper;

namespace rocescope::capture {

// Writes a nanosecond pcap file of one link type. Failures throw WriteError.
class Writer {
 public:
  static constexpr std::uint32_t kWholeFrames = 262144;

  explicit Writer(std::string path, wire::LinkType link = wire::LinkType::kEthernet,
                  std::uint32_t snap_length = kWholeFrames);

  void write(const wire::Frame& frame);
  // Reports a full disk, which the destructor cannot.
  void close();

 private:
  std::string path_;
  std::uint32_t snap_length_;
  std::unique_ptr<pcap, void (*)(pcap*)> handle_;
  std::unique_ptr<pcap_dumper, void (*)(pcap_dumper*)> dumper_;
};

}  // namespace rocescope::capture
