// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "plugin/analysis.h"
#include "plugin/wireshark.h"

// What the plugin adds to a packet's details, expert items and Info column.
namespace rocescope::plugin {

void register_fields(int protocol);

// Whether a filter, a column or the packet details want any of what these two add.
bool wants_details(proto_tree* tree);
bool wants_violations(proto_tree* tree);

void add_details(const Details& details, tvbuff_t* tvb, proto_item* root);
// `root` is null when Wireshark builds no tree.
void add_marks(const Summary& summary, tvbuff_t* tvb, packet_info* pinfo, proto_item* root);
void add_violations(const Summary& summary, const Analysis& analysis, tvbuff_t* tvb, packet_info* pinfo,
                    proto_item* root);
void add_conclusions(const Summary& summary, const Analysis& analysis, tvbuff_t* tvb, packet_info* pinfo,
                     proto_item* root);

}  // namespace rocescope::plugin
