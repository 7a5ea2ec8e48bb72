#include "libdecode/capture/writer.h"

#include <pcap/pcap.h>
#include <stdio_ext.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "libdecode/capture/error.h"

namespace rocescope::capture {
namespace {

// libpcap takes DLT_ numbers, which differ from a file's only for raw IP.
int dlt_of(wire::LinkType link) { return link == wire::LinkType::kRaw ? DLT_RAW : static_cast<int>(link); }

}  // namespace

Writer::Writer(std::string path, wire::LinkType link, std::uint32_t snap_length)
    : path_(std::move(path)),
      snap_length_(snap_length),
      handle_(
          pcap_open_dead_with_tstamp_precision(dlt_of(link), static_cast<int>(snap_length), PCAP_TSTAMP_PRECISION_NANO),
          pcap_close),
      dumper_(pcap_dump_open(handle_.get(), path_.c_str()), pcap_dump_close) {
  if (!dumper_) throw WriteError(std::string("cannot write ") + pcap_geterr(handle_.get()));
  // Only this object writes to the file, and stdio's lock costs as much as the copying.
  __fsetlocking(pcap_dump_file(dumper_.get()), FSETLOCKING_BYCALLER);
}

void Writer::write(const wire::Frame& frame) {
  const auto size = static_cast<std::uint32_t>(frame.bytes.size());
  const pcap_pkthdr header{.ts = {frame.time / kSecond, frame.time % kSecond},
                           .caplen = std::min(size, snap_length_),
                           .len = std::max(size, frame.wire_length)};
  pcap_dump(reinterpret_cast<u_char*>(dumper_.get()), &header, frame.bytes.data());
}

void Writer::close() {
  const bool failed = pcap_dump_flush(dumper_.get()) != 0 || std::ferror(pcap_dump_file(dumper_.get())) != 0;
  const int cause = errno;
  dumper_.reset();
  if (failed) throw WriteError("cannot write " + path_ + ": " + std::generic_category().message(cause));
}

}  // namespace rocescope::capture
