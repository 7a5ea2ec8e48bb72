// Times the real window on one capture. Usage: gui_bench CAPTURE
// It draws off screen unless QT_QPA_PLATFORM says otherwise, and compares with the analysis that the CLI runs.
#include <fmt/core.h>
#include <malloc.h>

#include <QApplication>
#include <QEventLoop>
#include <QScrollBar>
#include <QSettings>
#include <QTableView>
#include <fstream>
#include <random>

#include "app/gui/main_window.h"
#include "app/gui/views/packet_list.h"
#include "app/gui/views/timeline_view.h"
#include "libdecode/session/analyze.h"

namespace rocescope::gui {
namespace {

// By default the processor time of this thread, which other programs on the machine do not disturb.
template <typename Work>
double milliseconds(Work work, clockid_t clock = CLOCK_THREAD_CPUTIME_ID) {
  const auto now = [clock] {
    timespec time{};
    clock_gettime(clock, &time);
    return static_cast<double>(time.tv_sec) * 1e3 + static_cast<double>(time.tv_nsec) / 1e6;
  };
  const double start = now();
  work();
  return now() - start;
}

// The best of several runs of work that uses threads.
struct Best {
  double wall = INFINITY;
  double processor = INFINITY;

  template <typename Work>
  void time(Work work) {
    const auto timed = [&] { wall = std::min(wall, milliseconds(work, CLOCK_MONOTONIC)); };
    processor = std::min(processor, milliseconds(timed, CLOCK_PROCESS_CPUTIME_ID));
  }
};

double status_bytes(std::string_view field) {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != field) continue;
  double kibibytes = 0;
  status >> kibibytes;
  return kibibytes * 1024;
}

void print_spread(std::string_view name, std::vector<double> times) {
  std::ranges::sort(times);
  fmt::print("{}: median {:.1f} ms, p99 {:.1f} ms, worst {:.1f} ms\n", name, times[times.size() / 2],
             times[times.size() * 99 / 100], times.back());
}

// Through to the first painting.
bool open_and_paint(MainWindow& window, const std::string& path) {
  window.open({{path}});
  while (window.busy()) QApplication::processEvents(QEventLoop::WaitForMoreEvents);
  window.repaint();
  return window.selection().document() != nullptr;
}

void time_timeline(TimelineView& timeline) {
  std::mt19937 random(1);
  std::vector<double> times;
  for (int dive = 0; dive < 16; ++dive) {
    timeline.fit();
    for (int step = 0; step < 36; ++step) {
      const auto x = static_cast<double>(random() % static_cast<unsigned>(timeline.width()));
      times.push_back(milliseconds([&] {
        step % 2 == 0 ? timeline.pan({x / 8 - 40, 0}) : timeline.zoom_at(1.7, x);
        timeline.repaint();
      }));
    }
  }
  print_spread("zoom or pan, with repaint", times);
}

void time_connections(MainWindow& window) {
  auto& table = *window.findChild<QTableView*>("connections");
  std::vector<double> times;
  for (int column = table.model()->columnCount() - 1; column >= 0; --column) {
    for (const auto order : {Qt::DescendingOrder, Qt::AscendingOrder}) {
      times.push_back(milliseconds([&] {
        table.sortByColumn(column, order);
        table.viewport()->repaint();
      }));
    }
  }
  print_spread(fmt::format("sort {} connections", table.model()->rowCount()), std::exchange(times, {}));
  for (int step = 0; step <= 100; ++step) {
    times.push_back(milliseconds([&] {
      table.verticalScrollBar()->setValue(table.verticalScrollBar()->maximum() / 100 * step);
      table.viewport()->repaint();
    }));
  }
  print_spread("scroll the connections", std::exchange(times, {}));
  for (int row = 1; row < std::min(20, table.model()->rowCount()); ++row) {
    times.push_back(milliseconds([&] {
      table.selectRow(row);
      window.repaint();
    }));
  }
  if (!times.empty()) print_spread("select a connection", times);
  fmt::print("filter the connections: {:.0f} ms\n",
             milliseconds([&] { static_cast<SortedModel*>(table.model())->set_filter("recovered"); }));
}

int run(const std::string& path) {
  constexpr int kRounds = 3;
  const QTemporaryDir settings;
  QSettings::setPath(QSettings::NativeFormat, QSettings::UserScope, settings.path());
  apply_theme(Theme::kLight);
  Best open;
  Best cli;
  for (int round = 0; round < kRounds; ++round) {
    MainWindow window;
    window.show();
    QApplication::processEvents();
    const double before = status_bytes("VmRSS:");
    bool opened = false;
    open.time([&] { opened = open_and_paint(window, path); });
    if (!opened) {
      fmt::print(stderr, "gui_bench: cannot open {}\n", path);
      return 2;
    }
    const result::CaptureReport& report = window.selection().document()->report;
    if (round == 0) {
      fmt::print("{} packets, {} connections\n", report.packets, report.connections.size());
      fmt::print("memory: {:.1f} bytes a packet at the peak, beyond the empty window\n",
                 (status_bytes("VmHWM:") - before) / static_cast<double>(report.packets));
      time_timeline(*window.findChild<TimelineView*>());
      time_connections(window);
      auto& packets = *window.findChild<PacketList*>();
      packets.set_scope(0);
      fmt::print("filter all packets: {:.0f} ms\n", milliseconds([&] { packets.set_filter("nak"); }));
    }
    cli.time([&] { session::analyze_file(path, {.jobs = std::thread::hardware_concurrency()}); });
    malloc_trim(0);
  }
  fmt::print("open: {:.0f} ms, {:.2f} times the CLI's analysis of {:.0f} ms; {:.2f} times its processor time\n",
             open.wall, open.wall / cli.wall, cli.wall, open.processor / cli.processor);
  return 0;
}

}  // namespace
}  // namespace rocescope::gui

int main(int argc, char** argv) {
  if (qEnvironmentVariableIsEmpty("QT_QPA_PLATFORM")) qputenv("QT_QPA_PLATFORM", "offscreen");
  const QApplication application(argc, argv);
  if (argc == 2) return rocescope::gui::run(argv[1]);
  fmt::print(stderr, "Usage: gui_bench CAPTURE\n");
  return 2;
}
