// The benchmark's baseline, and the one input that the simulator does not write.
#include <pcap/pcap.h>

#include <array>
#include <iostream>
#include <string>

#include "libdecode/capture/reader.h"
#include "libdecode/capture/writer.h"
#include "tests/support/transforms.h"

namespace {

// The least that a libpcap program does: fetch each packet and touch it.
int read_with_libpcap(const char* path) {
  std::array<char, PCAP_ERRBUF_SIZE> error{};
  pcap_t* file = pcap_open_offline(path, error.data());
  if (file == nullptr) return 2;
  pcap_pkthdr* header = nullptr;
  const u_char* bytes = nullptr;
  unsigned checksum = 0;
  while (pcap_next_ex(file, &header, &bytes) == 1) checksum += bytes[header->caplen / 2];
  pcap_close(file);
  std::cout << checksum << '\n';
  return 0;
}

int wrap_in_erspan(const std::string& from, const std::string& to) {
  using namespace rocescope;  // NOLINT(google-build-using-namespace)
  const auto source = capture::open_capture(from);
  capture::Writer writer(to);
  const test::Recorded outer = test::in_erspan({{}}, 2).front();
  test::Recorded wrapped = outer;
  for (capture::FrameBatch batch; source->next(batch);) {
    for (const wire::Frame& frame : batch.frames) {
      wrapped.bytes.resize(outer.bytes.size() + frame.bytes.size());
      std::memcpy(&wrapped.bytes[outer.bytes.size()], frame.bytes.data(), frame.bytes.size());
      writer.write({frame.number, frame.time, wrapped.bytes, outer.wire_length + frame.wire_length});
    }
  }
  writer.close();
  return 0;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string command = argc > 1 ? argv[1] : "";
  if (command == "read" && argc == 3) return read_with_libpcap(argv[2]);
  if (command == "erspan" && argc == 4) return wrap_in_erspan(argv[2], argv[3]);
  std::cerr << "Usage: bench_tool read FILE | erspan IN OUT\n";
  return 2;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
