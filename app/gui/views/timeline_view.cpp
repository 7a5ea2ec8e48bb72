#include "app/gui/views/timeline_view.h"

#include <QMouseEvent>
#include <QPainter>

#include "app/gui/text.h"

namespace rocescope::gui {
namespace {

constexpr double kNarrowest = 20;  // Nanoseconds.
constexpr double kDragThreshold = 4;
constexpr std::size_t kMostLegible = 400;  // Packets in view.
constexpr std::size_t kNeighbours = 25;

}  // namespace

TimelineView::TimelineView(Selection& selection) : selection_(selection) {
  setObjectName("timeline");
  setAccessibleName("PSN timeline");
  setMouseTracking(true);
  setFocusPolicy(Qt::StrongFocus);
  setAttribute(Qt::WA_OpaquePaintEvent);
  connect(&selection, &Selection::document_changed, this, &TimelineView::invalidate);
  connect(&selection, &Selection::connection_changed, this, &TimelineView::show_connection);
  connect(&selection, &Selection::frame_changed, this, &TimelineView::reveal_selection);
}

const Plot* TimelineView::plot() {
  if (selection_.trace() == nullptr) return nullptr;
  if (!plot_) plot_.emplace(plot_at(size()));
  return &*plot_;
}

void TimelineView::invalidate() {
  plot_.reset();
  hovered_ = {};
  update();
}

Interval TimelineView::whole() const {
  const double margin = axis().length() > 0 ? axis().length() * 0.03 : kMicrosecond;
  return {-margin, axis().length() + margin};
}

void TimelineView::show_places(Interval places, std::optional<Interval> positions) {
  const Interval limit = whole();
  const double length = std::min(std::max(places.length(), kNarrowest), limit.length());
  const double low = std::max(limit.low, std::min((places.low + places.high - length) / 2, limit.high - length));
  viewport_.places = {low, low + length};
  viewport_.positions = positions;
  invalidate();
}

void TimelineView::show_connection() {
  invalidate();
  if (selection_.trace() != nullptr) viewport_.end = selection_.trace()->requester();
  fit();
  emit lane_changed();
}

void TimelineView::fit() {
  if (selection_.trace() != nullptr) show_places(whole());
}

void TimelineView::zoom(double factor) {
  if (plot() == nullptr) return;
  const QRectF& area = plot()->scene().area();
  const auto at = selection_.frame() ? plot()->scene().point_of(selection_.frame()) : std::nullopt;
  zoom_at(factor, at && area.contains(*at) ? at->x() : area.center().x());
}

void TimelineView::zoom_at(double factor, double x) {
  if (plot() == nullptr) return;
  factor = std::min(factor, std::max(1.0, viewport_.places.length() / kNarrowest));
  const double anchor = plot()->scene().place_at(x);
  show_places({anchor - (anchor - viewport_.places.low) / factor, anchor + (viewport_.places.high - anchor) / factor});
}

void TimelineView::pan(QPointF pixels) {
  if (plot() == nullptr) return;
  const Scene& scene = plot()->scene();
  const double across = -pixels.x() / scene.pixels_per_nanosecond();
  std::optional<Interval> positions = viewport_.positions;
  if (positions) {
    const double up = pixels.y() / scene.area().height() * positions->length();
    positions = {positions->low + up, positions->high + up};
  }
  show_places({viewport_.places.low + across, viewport_.places.high + across}, positions);
}

void TimelineView::set_folded(bool folded) {
  if (selection_.trace() == nullptr) {
    viewport_.folded = folded;
    return;
  }
  const bool all = viewport_.places.length() >= whole().length() * 0.999;
  const Silence shown{axis().time(viewport_.places.low), axis().time(viewport_.places.high)};
  viewport_.folded = folded;
  show_places(all ? whole() : Interval{axis().place(shown.begin), axis().place(shown.end)});
}

void TimelineView::set_end(std::size_t end) {
  if (end == viewport_.end) return;
  viewport_.end = end;
  show_places(viewport_.places);
  emit lane_changed();
}

void TimelineView::reveal_selection() {
  update();
  const Trace* trace = selection_.trace();
  const FrameRef frame = selection_.frame();
  if (trace == nullptr || selection_.document()->connection_of(frame) != selection_.connection()) return;
  if (const auto end = trace->holds(frame) ? trace->lane_of(frame.frame) : std::nullopt;
      end && !trace->lane(*end).empty())
    set_end(*end);
  const auto place_of = [&](FrameRef where) {
    return axis().place(trace->document().time_of(where) + trace->tap().origin);
  };
  const double place = place_of(frame);
  double reach = viewport_.places.length() / 2;
  // Unless the user just pointed at it, come close enough to tell it from its neighbours.
  if (drag_ == Drag::kNone && plot()->scene().packets() > kMostLegible) {
    const std::size_t row = trace->rows_before(trace->document().time_of(frame));
    const FrameNumber first = trace->frames().at(row - std::min(row, kNeighbours));
    const FrameNumber last = trace->frames().at(std::min(row + kNeighbours, trace->frames().size() - 1));
    reach = std::min(reach, std::abs(place_of(trace->ref(last)) - place_of(trace->ref(first))) / 2);
  } else if (const auto at = plot()->scene().point_of(frame); at && plot()->scene().area().contains(*at)) {
    return;
  }
  show_places({place - reach, place + reach});
}

void TimelineView::paintEvent(QPaintEvent*) {
  QPainter painter(this);
  const Colours& colours = Colours::current();
  if (plot() == nullptr) {
    painter.fillRect(rect(), colours.paper);
    painter.setPen(colours.faint);
    painter.drawText(rect(), Qt::AlignCenter, "This capture holds no RDMA connection.");
    return;
  }
  plot()->paint(painter, selection_.frame());
  if (drag_ == Drag::kBox) {
    QColor wash = colours.accent;
    wash.setAlpha(36);
    painter.setPen(colours.accent);
    painter.setBrush(wash);
    painter.drawRect(QRectF(pressed_, pointer_).normalized());
  } else if (hovered_) {
    paint_hover(painter);
  }
}

void TimelineView::paint_hover(QPainter& painter) {
  const Colours& colours = Colours::current();
  const Fetched fetched = selection_.document()->fetch(hovered_);
  const QString text = QString("#%1  %2\nat %3 s\n%4")
                           .arg(QString::number(hovered_.frame), qt(fetched.title()),
                                seconds_text(selection_.document()->time_of(hovered_)), qt(fetched.details()))
                           .trimmed();
  painter.setRenderHint(QPainter::Antialiasing);
  painter.setPen(QPen(colours.ink, 1.2));
  if (const auto at = plot()->scene().point_of(hovered_)) painter.drawEllipse(*at, 8, 8);
  QRectF card =
      painter.boundingRect(QRectF(0, 0, std::min(320, width() - 20), 0), Qt::TextWordWrap, text).adjusted(-7, -5, 7, 5);
  card.moveTo(std::max(2.0, std::min(pointer_.x() + 14, width() - card.width() - 2)), pointer_.y() + 18);
  if (card.bottom() > height()) card.moveBottom(pointer_.y() - 12);
  painter.setPen(colours.tint(colours.faint, 0.6));
  painter.setBrush(palette().toolTipBase());
  painter.drawRoundedRect(card, 4, 4);
  painter.setPen(colours.ink);
  painter.drawText(card.adjusted(7, 5, -6, -5), Qt::TextWordWrap, text);
}

void TimelineView::resizeEvent(QResizeEvent*) { invalidate(); }

void TimelineView::changeEvent(QEvent* event) {
  if (event->type() == QEvent::PaletteChange || event->type() == QEvent::FontChange) invalidate();
}

void TimelineView::wheelEvent(QWheelEvent* event) {
  const QPointF turn = event->angleDelta();
  if (std::abs(turn.x()) > std::abs(turn.y()) || event->modifiers().testFlag(Qt::ShiftModifier)) {
    pan({(turn.x() + turn.y()) / 2, 0});
  } else {
    zoom_at(std::pow(1.4, turn.y() / int{QWheelEvent::DefaultDeltasPerStep}), event->position().x());
  }
}

void TimelineView::mousePressEvent(QMouseEvent* event) {
  pressed_ = pointer_ = event->position();
  drag_ =
      event->button() == Qt::RightButton || event->modifiers().testFlag(Qt::ShiftModifier) ? Drag::kBox : Drag::kClick;
}

void TimelineView::mouseMoveEvent(QMouseEvent* event) {
  if (plot() == nullptr) return;
  const QPointF at = event->position();
  if (drag_ == Drag::kClick) {
    if ((at - pressed_).manhattanLength() < kDragThreshold) return;
    drag_ = Drag::kPan;
    setCursor(Qt::ClosedHandCursor);
  }
  const QPointF moved = at - std::exchange(pointer_, at);
  if (drag_ == Drag::kPan) return pan(moved);
  const FrameRef was = std::exchange(hovered_, plot()->scene().frame_near(at));
  if (was || hovered_ || drag_ == Drag::kBox) update();
}

void TimelineView::mouseReleaseEvent(QMouseEvent* event) {
  unsetCursor();
  if (plot() != nullptr && drag_ == Drag::kClick)
    selection_.select_frame(plot()->scene().frame_near(event->position()));
  const QRectF box = QRectF(pressed_, event->position()).normalized();
  if (plot() != nullptr && drag_ == Drag::kBox && box.width() > kDragThreshold) {
    const Scene& scene = plot()->scene();
    // A flat box, or one over the strips, chooses only a time.
    const QRectF inside = box.intersected(scene.area());
    Interval positions{scene.position_at(inside.bottom()), scene.position_at(inside.top())};
    positions.high = std::max(positions.high, positions.low + 1);
    show_places({scene.place_at(box.left()), scene.place_at(box.right())},
                inside.height() > 3 * kDragThreshold ? std::optional(positions) : std::nullopt);
  }
  drag_ = Drag::kNone;
  update();
}

void TimelineView::mouseDoubleClickEvent(QMouseEvent*) { fit(); }

void TimelineView::leaveEvent(QEvent*) {
  hovered_ = {};
  update();
}

void TimelineView::keyPressEvent(QKeyEvent* event) {
  switch (event->key()) {
    case Qt::Key_W:
    case Qt::Key_Up: return zoom(1.5);
    case Qt::Key_S:
    case Qt::Key_Down: return zoom(1 / 1.5);
    case Qt::Key_A:
    case Qt::Key_Left: return pan({width() / 8.0, 0});
    case Qt::Key_D:
    case Qt::Key_Right: return pan({-width() / 8.0, 0});
    default: QWidget::keyPressEvent(event);
  }
}

}  // namespace rocescope::gui
