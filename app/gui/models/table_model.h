#pragma once

#include <QAbstractTableModel>
#include <span>

namespace rocescope::gui {

// What the flat, read-only tables share.
class TableModel : public QAbstractTableModel {
 public:
  struct Column {
    const char* title;
    bool numeric = false;
  };

  int rowCount(const QModelIndex& parent = {}) const final { return parent.isValid() ? 0 : static_cast<int>(rows()); }
  int columnCount(const QModelIndex& parent = {}) const final {
    return parent.isValid() ? 0 : static_cast<int>(columns_.size());
  }
  QVariant headerData(int section, Qt::Orientation orientation, int role) const final {
    if (orientation != Qt::Horizontal || section < 0 || section >= columnCount()) return {};
    if (role == Qt::TextAlignmentRole) return alignment(section);
    return role == Qt::DisplayRole ? QVariant(columns_[static_cast<std::size_t>(section)].title) : QVariant();
  }
  QVariant data(const QModelIndex& index, int role = Qt::DisplayRole) const final {
    if (!index.isValid()) return {};
    const auto row = static_cast<std::size_t>(index.row());
    if (role == Qt::TextAlignmentRole) return alignment(index.column());
    if (role == Qt::DisplayRole) return text(row, index.column());
    // A tooltip would take text that looks like markup for markup.
    if (role == Qt::ToolTipRole) return "<nobr>" + text(row, index.column()).toHtmlEscaped() + "</nobr>";
    return decoration(row, index.column(), role);
  }

 protected:
  explicit TableModel(std::span<const Column> columns) : columns_(columns) {}

  virtual std::size_t rows() const = 0;
  virtual QString text(std::size_t row, int column) const = 0;
  virtual QVariant decoration(std::size_t row, int column, int role) const = 0;  // For the other roles.

 private:
  QVariant alignment(int column) const {
    return ((columns_[static_cast<std::size_t>(column)].numeric ? Qt::AlignRight : Qt::AlignLeft) | Qt::AlignVCenter)
        .toInt();
  }

  std::span<const Column> columns_;
};

}  // namespace rocescope::gui
