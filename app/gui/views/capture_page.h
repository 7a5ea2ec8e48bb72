#pragma once

#include <QSplitter>

#include "app/gui/models/report_models.h"
#include "app/gui/selection.h"

class QLineEdit;
class QTableView;
class QTabWidget;

namespace rocescope::gui {

class PacketList;
class ReplayPane;
class TimelineView;
class VerdictView;

// The commands that the page has buttons for. The window owns them.
struct PageActions {
  QAction* back_to_files;
  QAction* copy_verdict;
  QAction* previous_problem;
  QAction* next_problem;
  QAction* fit;
  QAction* fold;
};

// All views of one open capture.
class CapturePage final : public QSplitter {
 public:
  CapturePage(Selection& selection, const PageActions& actions);

  TimelineView& timeline() const { return *timeline_; }
  VerdictView& verdict() const { return *verdict_; }
  ReplayPane& replay() const { return *replay_; }
  void focus_connection_filter();
  void focus_packet_filter();
  void show_replay(bool shown);
  void reset_layout();

 private:
  QWidget* connection_pane(const PageActions& actions);
  QWidget* timeline_pane(const PageActions& actions);
  QWidget* packet_pane();
  QWidget* packet_controls();
  void mark_connection();
  void fit_connection_pane();

  Selection& selection_;
  ConnectionModel connections_;
  QTableView* table_ = nullptr;
  QLineEdit* connection_filter_ = nullptr;
  QLineEdit* packet_filter_ = nullptr;
  VerdictView* verdict_;
  TimelineView* timeline_;
  PacketList* packets_;
  ReplayPane* replay_;
  QTabWidget* tabs_ = nullptr;
  QSplitter* upper_;
  QSplitter* right_;
  QSplitter* charts_;
  QSplitter* lower_;
  bool table_sized_by_user_ = false;
};

}  // namespace rocescope::gui
