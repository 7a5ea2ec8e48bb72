// SPDX-License-Identifier: GPL-2.0-or-later
#include "plugin/port.h"

#include "libdecode/wire/source_port.h"
#include "plugin/wireshark.h"

namespace rocescope::plugin {
namespace {

constexpr const char* kTable = "udp.port";
unsigned redirected_port = 0;

dissector_handle_t roce_dissector_at(unsigned port) {
  dissector_handle_t handle = dissector_get_uint_handle(find_dissector_table(kTable), port);
  const bool is_roce =
      handle != nullptr && dissector_handle_get_protocol_index(handle) == proto_get_id_by_filter_name("infiniband");
  return is_roce ? handle : nullptr;
}

unsigned wiresharks_port() {
  unsigned found = wire::kRocePort;
  dissector_table_foreach(
      kTable,
      [](const char*, ftenum_t, void* key, void*, void* result) {
        const unsigned port = GPOINTER_TO_UINT(key);
        if (port != wire::kRocePort && port != 0 && roce_dissector_at(port) != nullptr)
          *static_cast<unsigned*>(result) = port;
      },
      &found);
  return found;
}

}  // namespace

unsigned agree_on_port(unsigned preference) {
  if (redirected_port != 0) dissector_reset_uint(kTable, redirected_port);
  redirected_port = 0;
  if (preference == wire::kRocePort) return wiresharks_port();
  dissector_handle_t roce = roce_dissector_at(wire::kRocePort);
  if (roce != nullptr && preference <= UINT16_MAX && roce_dissector_at(preference) == nullptr) {
    redirected_port = preference;
    dissector_change_uint(kTable, preference, roce);
  }
  return preference;
}

}  // namespace rocescope::plugin
