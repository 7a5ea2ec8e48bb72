#pragma once

#include <QWidget>
#include <optional>

#include "app/gui/plot/plot.h"
#include "app/gui/selection.h"

namespace rocescope::gui {

// The plot, with zooming, panning, hovering and picking.
class TimelineView final : public QWidget {
  Q_OBJECT

 public:
  explicit TimelineView(Selection& selection);

  const Viewport& viewport() const { return viewport_; }
  const Plot* plot();  // As it is on screen; null without a connection.
  Plot plot_at(QSizeF size) const { return {*selection_.trace(), viewport_, size, font()}; }

  void fit();
  void zoom(double factor);  // About the selection if it is in view.
  void zoom_at(double factor, double x);
  void pan(QPointF pixels);
  void set_folded(bool folded);
  void set_end(std::size_t end);

  QSize minimumSizeHint() const override { return {320, 200}; }

 signals:
  void lane_changed();

 protected:
  void paintEvent(QPaintEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;
  void changeEvent(QEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mouseReleaseEvent(QMouseEvent* event) override;
  void mouseDoubleClickEvent(QMouseEvent* event) override;
  void leaveEvent(QEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;

 private:
  enum class Drag { kNone, kClick, kPan, kBox };

  const TimeAxis& axis() const { return selection_.trace()->axis(viewport_.folded); }
  Interval whole() const;
  void show_places(Interval places, std::optional<Interval> positions = std::nullopt);
  void show_connection();
  void reveal_selection();
  void invalidate();
  void paint_hover(QPainter& painter);

  Selection& selection_;
  Viewport viewport_;
  std::optional<Plot> plot_;
  Drag drag_ = Drag::kNone;
  QPointF pressed_;
  QPointF pointer_;
  FrameRef hovered_;
};

}  // namespace rocescope::gui
