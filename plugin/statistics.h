// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "plugin/analysis.h"
#include "plugin/wireshark.h"

// The Statistics entry and `tshark -z rocescope,tree`.
namespace rocescope::plugin {

void register_statistics_tap();
void register_statistics_tree();
void count_in_statistics(packet_info* pinfo, flow::HalfId half);

}  // namespace rocescope::plugin
