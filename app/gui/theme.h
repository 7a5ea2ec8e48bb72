#pragma once

#include <QColor>
#include <QIcon>
#include <QPalette>
#include <QPointF>

#include "app/gui/data/symbol.h"
#include "libdecode/result/result.h"

class QPainter;

namespace rocescope::gui {

enum class Theme { kSystem, kLight, kDark };
void apply_theme(Theme theme);

// The colours that carry meaning, in the light or the dark version.
struct Colours {
  QColor paper, ink, faint, grid, accent;
  QColor blue, green, orange, red, purple, teal;

  static const Colours& current();
  QColor of(Symbol symbol) const;
  QColor of(result::State state) const;
  QColor of(result::Severity severity) const;
  QColor tint(const QColor& colour, double strength) const;  // Opaque: the colour thinned with paper.
};

inline constexpr double kSymbolRadius = 5;
// Each symbol has a shape of its own, so that none relies on its colour.
void draw_symbol(QPainter& painter, Symbol symbol, QPointF centre);
QIcon state_icon(result::State state);
QIcon application_icon();

}  // namespace rocescope::gui
