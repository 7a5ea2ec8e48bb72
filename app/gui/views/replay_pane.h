#pragma once

#include <QWidget>
#include <map>

#include "app/gui/models/table_model.h"
#include "app/gui/selection.h"
#include "app/gui/task.h"
#include "libdecode/session/check_file.h"

class QLabel;
class QStackedWidget;
class QTableView;
class QTextBrowser;

namespace rocescope::gui {

class ViolationModel final : public TableModel {
 public:
  enum Field { kFrame, kRule, kBy, kExpected, kActual };

  ViolationModel();
  void set_violations(std::vector<check::Violation> violations);
  const std::vector<check::Violation>& violations() const { return violations_; }

 private:
  std::size_t rows() const override { return violations_.size(); }
  QString text(std::size_t row, int column) const override;
  QVariant decoration(std::size_t row, int column, int role) const override;

  std::vector<check::Violation> violations_;
};

// The capture checked against the model: its violations, and the model's state at the selected packet. Its title has
// the count. On a large capture, it works only while it is visible.
class ReplayPane final : public QWidget {
 public:
  explicit ReplayPane(Selection& selection);

  void step(bool forward);  // By one packet of the connection.
  bool busy() const { return task_.running(); }

 protected:
  void showEvent(QShowEvent* event) override;
  void changeEvent(QEvent* event) override;

 private:
  using States = std::map<FrameNumber, std::optional<check::ModelState>>;

  void refresh();
  void start_pass();
  void show_findings(const session::CheckReport& findings);
  void show_state();

  Selection& selection_;
  ViolationModel model_;
  QTableView* table_;
  QTextBrowser* remarks_;  // In place of an empty table.
  QStackedWidget* results_;
  QTextBrowser* state_view_;
  QLabel* summary_;
  std::size_t tap_ = 0;  // What the rest is about.
  bool checked_ = false;
  States states_;  // Around a recent selection, so that most steps need no new pass.
  Task task_;
};

}  // namespace rocescope::gui
