#pragma once

#include <cstddef>
#include <optional>

#include "libdecode/base/time.h"

namespace rocescope::taps {

// A tap's clock against that of the first tap that it shares packets with.
struct Clock {
  std::size_t reference = 0;
  Nanoseconds offset = 0;  // Early in the run.
  Nanoseconds uncertainty = 0;
  std::optional<double> drift_ppm;  // Empty if the captures are too short to show any.
};

}  // namespace rocescope::taps
