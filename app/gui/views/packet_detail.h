#pragma once

#include <QSplitter>

#include "app/gui/selection.h"

class QTreeWidget;
class QTreeWidgetItem;

namespace rocescope::gui {

// The selected frame's header tree beside its bytes. Choosing in either marks the other.
class PacketDetail final : public QSplitter {
 public:
  explicit PacketDetail(Selection& selection);

 protected:
  void changeEvent(QEvent* event) override;

 private:
  class ByteView;

  void show_frame();
  void add_analysis(const Fetched& fetched);
  void choose_byte(std::size_t offset);

  Selection& selection_;
  QTreeWidget* tree_;
  ByteView* bytes_;
  QStringList expanded_;  // Names of headers, kept from frame to frame.
};

}  // namespace rocescope::gui
