#pragma once

#include <iosfwd>
#include <string>
#include <vector>

namespace rocescope::gpuprobe {

class Recorder;

struct Settings {
  unsigned runs = 10;
  unsigned warps = 16;
};

struct Probe {
  const char* name;
  const char* question;
  void (*run)(Recorder&);
};

const std::vector<Probe>& all_probes();
// Writes the trace that `rocescope arbitration` reads.
void write_trace(const std::string& device, const std::vector<const Probe*>& probes, Settings settings,
                 std::ostream& out);

}  // namespace rocescope::gpuprobe
