// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

namespace rocescope::plugin {

// Makes Wireshark's InfiniBand dissector and the analysis agree on the UDP port beside 4791, and returns it. Unless
// the preference names one, it is the one that Wireshark was given, with Decode As for example.
unsigned agree_on_port(unsigned preference);

}  // namespace rocescope::plugin
