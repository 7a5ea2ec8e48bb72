#pragma once

#include <QSize>
#include <QStringList>
#include <string>

#include "app/gui/data/progress.h"
#include "app/gui/plot/plot.h"

// Each file appears whole or not at all. Failures throw.
namespace rocescope::gui {

void refuse_to_overwrite(const Inputs& inputs, const std::string& path);

// SVG if the path ends so, else PNG at twice the size.
void export_plot(const Plot& plot, QSize size, FrameRef selected, const std::string& path);
QStringList report_filters();  // For a file dialog.
// In the format that the path's suffix names, else as text.
void export_report(const result::Report& report, const Inputs& inputs, const std::string& path);
void export_connection(const Document& document, std::size_t connection, bool cut_payloads, const std::string& path,
                       Progress& progress);

}  // namespace rocescope::gui
