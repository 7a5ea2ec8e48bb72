// SPDX-License-Identifier: GPL-2.0-or-later
#include "plugin/statistics.h"

#include <epan/stats_tree.h>

#include <map>
#include <utility>

#include "plugin/session.h"

namespace rocescope::plugin {
namespace {

constexpr const char* kTapName = "rocescope";
int tap = -1;
// In the tap's data, beside the half. By the time a listener runs, Wireshark calls every frame visited.
constexpr unsigned kVisited = 1U << 31;

// A row's name holds the verdict, which a single pass knows only at its end. Until then, packets are counted here.
std::map<stats_tree*, std::vector<int>> waiting;  // By half.

void add_to_row(stats_tree* tree, flow::HalfId half, int packets) {
  Row row;
  with_analysis([&](Analysis& analysis) { row = analysis.row(half); });
  if (row.text == nullptr) return;
  increase_stat_node(tree, row.text, increase_stat_node(tree, row.group, 0, true, packets), false, packets);
}

void add_waiting_rows(void* listener) {
  auto* tree = *static_cast<stats_tree* const*>(listener);
  with_analysis([](Analysis& analysis) { analysis.finish(); });
  std::vector<int>& counts = waiting.find(tree)->second;
  for (flow::HalfId half = 0; half < counts.size(); ++half) {
    if (counts[half] > 0) add_to_row(tree, half, std::exchange(counts[half], 0));
  }
}

// A listener is named by its data, and the tree's own has the tree.
void* listener_of(const decltype(waiting)::iterator& entry) { return const_cast<stats_tree**>(&entry->first); }

tap_packet_status count_packet(stats_tree* tree, packet_info* /*pinfo*/, epan_dissect_t* /*edt*/, const void* data,
                               tap_flags_t /*flags*/) {
  const flow::HalfId half = GPOINTER_TO_UINT(data) & ~kVisited;
  if ((GPOINTER_TO_UINT(data) & kVisited) != 0) {
    add_to_row(tree, half, 1);
    return TAP_PACKET_REDRAW;
  }
  void* new_listener = nullptr;
  with_analysis([&](Analysis&) {
    const auto [entry, is_new] = waiting.try_emplace(tree);
    if (is_new) new_listener = listener_of(entry);
    if (half >= entry->second.size()) entry->second.resize(std::size_t{half} + 1);
    ++entry->second[half];
  });
  // Wireshark draws the listener that was registered last first, so this runs before the tree is printed.
  if (new_listener == nullptr) return TAP_PACKET_REDRAW;
  GString* error = register_tap_listener(kTapName, new_listener, nullptr, TL_REQUIRES_NOTHING, nullptr, nullptr,
                                         add_waiting_rows, nullptr);
  if (error != nullptr) {
    fail_session(error->str);
    g_string_free(error, true);
  }
  return TAP_PACKET_REDRAW;
}

void forget_tree(stats_tree* tree) {
  const auto entry = waiting.find(tree);
  if (entry == waiting.end()) return;
  remove_tap_listener(listener_of(entry));
  waiting.erase(entry);
}

}  // namespace

void register_statistics_tap() { tap = register_tap(kTapName); }

void register_statistics_tree() {
  stats_tree_register_plugin(
      kTapName, "rocescope", "RDMA Connections (rocescope)", 0, count_packet, [](stats_tree*) {}, forget_tree);
}

void count_in_statistics(packet_info* pinfo, flow::HalfId half) {
  tap_queue_packet(tap, pinfo, GUINT_TO_POINTER(half | (PINFO_FD_VISITED(pinfo) ? kVisited : 0)));
}

}  // namespace rocescope::plugin
