#pragma once

#include <QWidget>

#include "app/gui/data/document.h"
#include "app/gui/models/report_models.h"

class QLabel;
class QListWidget;
class QTableView;

// The pages that lead to a capture.
namespace rocescope::gui {

// The empty window: ways to open something, recent files and the samples.
class WelcomePage final : public QWidget {
  Q_OBJECT

 public:
  explicit WelcomePage(const QList<QAction*>& openers);
  void set_recent(const QStringList& paths);

 signals:
  void chosen(const QString& path);

 private:
  QListWidget* add_list(const char* name, const QString& title, QLayout* layout);

  QListWidget* recent_;
};

// Several captures, each with its worst verdict.
class FilesPage final : public QWidget {
  Q_OBJECT

 public:
  FilesPage();
  void show_report(const Inputs& inputs, result::Report report);
  const Inputs& inputs() const { return inputs_; }
  const result::Report& report() const { return model_.report(); }

 signals:
  void chosen(const rocescope::gui::Inputs& inputs);

 private:
  void open_selected();

  Inputs inputs_;
  FileModel model_;
  QTableView* table_;
  QLabel* summary_;
};

}  // namespace rocescope::gui
