#pragma once

#include <QTextBrowser>

#include "app/gui/selection.h"

namespace rocescope::gui {

// Why the selected connection failed, and what the capture as a whole shows. Evidence frames are links.
class VerdictView final : public QTextBrowser {
 public:
  explicit VerdictView(Selection& selection);

  QString ticket_text() const;  // As the command-line tool words it.

 protected:
  void changeEvent(QEvent* event) override;

 private:
  void render();
  void follow(const QUrl& link);

  Selection& selection_;
};

}  // namespace rocescope::gui
