// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

// The other Wireshark headers need these two first.
// clang-format off
#include <ws_version.h>
#include <epan/packet.h>
// clang-format on

#define ROCESCOPE_WIRESHARK_AT_LEAST(major, minor) \
  (WIRESHARK_VERSION_MAJOR * 100 + WIRESHARK_VERSION_MINOR >= (major)*100 + (minor))

// Wireshark leaves a failing call by longjmp, which runs no destructor. So a function that calls it while dissecting
// holds no local that owns anything, and reaches libdecode only through with_analysis.
