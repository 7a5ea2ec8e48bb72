#include "app/gui/views/capture_page.h"

#include <QAction>
#include <QCheckBox>
#include <QComboBox>
#include <QTabWidget>
#include <QTimer>

#include "app/gui/data/packet_filter.h"
#include "app/gui/text.h"
#include "app/gui/views/ladder_view.h"
#include "app/gui/views/packet_detail.h"
#include "app/gui/views/packet_list.h"
#include "app/gui/views/replay_pane.h"
#include "app/gui/views/timeline_view.h"
#include "app/gui/views/verdict_view.h"
#include "app/gui/views/widgets.h"

namespace rocescope::gui {
namespace {

constexpr int kTypingPause = 200;  // Milliseconds.

QSplitter* splitter(const char* name, Qt::Orientation orientation) {
  auto* made = new QSplitter(orientation);
  made->setObjectName(name);
  return made;
}

QToolButton* button_for(QAction* action) {
  auto* button = new QToolButton;
  button->setDefaultAction(action);
  return button;
}

// Calls `apply` on Enter, and when the typing pauses.
template <typename Apply>
void on_typed(QLineEdit* edit, Apply apply) {
  auto* timer = new QTimer(edit);
  timer->setSingleShot(true);
  timer->setInterval(kTypingPause);
  QObject::connect(edit, &QLineEdit::textEdited, timer, qOverload<>(&QTimer::start));
  const auto run = [=] {
    timer->stop();
    apply(edit->text());
  };
  QObject::connect(timer, &QTimer::timeout, edit, run);
  QObject::connect(edit, &QLineEdit::returnPressed, edit, run);
}

}  // namespace

CapturePage::CapturePage(Selection& selection, const PageActions& actions)
    : QSplitter(Qt::Vertical),
      selection_(selection),
      verdict_(new VerdictView(selection)),
      timeline_(new TimelineView(selection)),
      packets_(new PacketList(selection)),
      replay_(new ReplayPane(selection)),
      upper_(splitter("upper_split", Qt::Horizontal)),
      right_(splitter("right_split", Qt::Vertical)),
      charts_(splitter("chart_split", Qt::Horizontal)),
      lower_(splitter("lower_split", Qt::Horizontal)) {
  setObjectName("page_split");
  charts_->addWidget(timeline_pane(actions));
  charts_->addWidget(pane({title_label("Ladder"), nullptr}, new LadderView(selection)));
  right_->addWidget(connection_pane(actions));
  right_->addWidget(charts_);
  upper_->addWidget(pane({title_label("Verdict"), nullptr, button_for(actions.copy_verdict)}, verdict_));
  upper_->addWidget(right_);
  addWidget(upper_);
  addWidget(packet_pane());
  connect(right_, &QSplitter::splitterMoved, this, [this] { table_sized_by_user_ = true; });
  reset_layout();
}

// As shares of a window of 1280 by 800.
void CapturePage::reset_layout() {
  const auto share = [](QSplitter* split, int first, int second) { split->setSizes({first * 10, second * 10}); };
  share(this, 550, 205);
  share(upper_, 340, 940);
  share(charts_, 655, 285);
  share(lower_, 690, 590);
  share(static_cast<QSplitter*>(lower_->widget(1)), 335, 255);
  right_->setStretchFactor(1, 1);
  table_sized_by_user_ = false;
  fit_connection_pane();
}

// A capture of one connection needs no room for more.
void CapturePage::fit_connection_pane() {
  constexpr int kMostRows = 5;
  if (table_sized_by_user_) return;
  const int rows = std::clamp(connections_.rowCount(), 1, kMostRows);
  table_->setMinimumHeight(table_->horizontalHeader()->sizeHint().height() +
                           table_->verticalHeader()->defaultSectionSize());
  const int height = right_->widget(0)->layout()->itemAt(0)->sizeHint().height() + table_->minimumHeight() +
                     (rows - 1) * table_->verticalHeader()->defaultSectionSize();
  right_->setSizes({height, std::max(height, right_->height() - height - right_->handleWidth())});
}

QWidget* CapturePage::connection_pane(const PageActions& actions) {
  table_ = table_view("connections", &connections_);
  table_->horizontalHeader()->setSortIndicator(ConnectionModel::kState, Qt::AscendingOrder);
  table_->setSortingEnabled(true);
  connection_filter_ = filter_edit("connection_filter", "Filter by host, QP, state or verdict");
  on_typed(connection_filter_, [this](const QString& text) { connections_.set_filter(text); });
  QLabel* tally = faint_label();
  QToolButton* back = button_for(actions.back_to_files);
  back->setVisible(actions.back_to_files->isEnabled());
  connect(actions.back_to_files, &QAction::enabledChanged, back, &QWidget::setVisible);

  connect(&selection_, &Selection::document_changed, this, [this, tally] {
    connection_filter_->clear();
    connections_.set_capture(&selection_.document()->report);
    tally->setText(tally_text(selection_.document()->report));
    fit_columns(table_, ConnectionModel::kVerdict);
    fit_connection_pane();
  });
  connect(&selection_, &Selection::connection_changed, this, &CapturePage::mark_connection);
  connect(&connections_, &QAbstractItemModel::modelReset, this, [this] {
    mark_connection();
    table_->scrollToTop();
  });
  connect(table_->selectionModel(), &QItemSelectionModel::selectionChanged, this, [this](const QItemSelection& chosen) {
    if (!chosen.isEmpty()) selection_.select_connection(connections_.item_at(chosen.first().top()));
  });
  return pane({back, title_label("Connections"), tally, nullptr, connection_filter_}, table_);
}

void CapturePage::mark_connection() {
  const int row = selection_.connection() ? connections_.row_of(*selection_.connection()) : -1;
  table_->setCurrentIndex(connections_.index(row, 0));
}

QWidget* CapturePage::timeline_pane(const PageActions& actions) {
  auto* lanes = new QComboBox;
  lanes->setObjectName("lanes");
  lanes->setToolTip("Both ends send requests, and each has PSNs of its own");
  lanes->setSizeAdjustPolicy(QComboBox::AdjustToContents);
  lanes->setMinimumWidth(60);
  connect(lanes, &QComboBox::activated, this, [this](int end) { timeline_->set_end(static_cast<std::size_t>(end)); });
  connect(timeline_, &TimelineView::lane_changed, this, [this, lanes, fold = actions.fold] {
    const Trace* trace = selection_.trace();
    lanes->setVisible(trace != nullptr && !trace->lane(0).empty() && !trace->lane(1).empty());
    fold->setEnabled(trace != nullptr && !trace->axis(true).folds().empty());
    if (trace == nullptr) return;
    lanes->clear();
    const auto& ends = trace->connection().ends;
    for (const wire::Endpoint& end : ends)
      lanes->addItem("from " + qt(ends[0].host == ends[1].host ? end.text() : end.host.text()));
    lanes->setCurrentIndex(static_cast<int>(timeline_->viewport().end));
  });
  auto* fold = new QCheckBox(actions.fold->iconText());
  fold->setToolTip(actions.fold->toolTip());
  connect(fold, &QCheckBox::clicked, actions.fold, &QAction::trigger);
  connect(actions.fold, &QAction::toggled, fold, &QCheckBox::setChecked);
  connect(actions.fold, &QAction::enabledChanged, fold, &QCheckBox::setEnabled);
  fold->setEnabled(actions.fold->isEnabled());
  return pane({title_label("Timeline"), lanes, nullptr, fold, button_for(actions.previous_problem),
               button_for(actions.next_problem), button_for(actions.fit)},
              timeline_);
}

QWidget* CapturePage::packet_pane() {
  lower_->addWidget(packets_);
  lower_->addWidget(new PacketDetail(selection_));
  tabs_ = new QTabWidget;
  tabs_->setObjectName("tabs");
  tabs_->setDocumentMode(true);
  tabs_->addTab(lower_, "Packets");
  tabs_->addTab(replay_, "Replay");
  connect(replay_, &QWidget::windowTitleChanged, this,
          [this](const QString& title) { tabs_->setTabText(tabs_->indexOf(replay_), title); });
  QWidget* controls = packet_controls();
  tabs_->setCornerWidget(controls);
  connect(tabs_, &QTabWidget::currentChanged, controls, [controls](int tab) { controls->setVisible(tab == 0); });
  return tabs_;
}

QWidget* CapturePage::packet_controls() {
  auto* scope = new QComboBox;
  scope->setObjectName("scope");
  scope->setSizeAdjustPolicy(QComboBox::AdjustToContents);
  connect(scope, &QComboBox::activated, this, [this](int index) {
    packets_->set_scope(index == 0 ? std::nullopt : std::optional(static_cast<std::size_t>(index - 1)));
  });
  connect(&selection_, &Selection::document_changed, this, [this, scope] {
    const std::vector<std::string>& files = selection_.document()->report.files;
    scope->clear();
    scope->addItem("This connection");
    for (const std::string& file : files)
      scope->addItem(files.size() == 1 ? "Whole capture" : "All of " + file_name(file));
  });

  QLabel* count = faint_label();
  count->setObjectName("packet_count");
  packet_filter_ = filter_edit("packet_filter", "Filter: nak, write -resend, psn:7-9");
  packet_filter_->setToolTip("<p>" + html(PacketFilter::kHelp) + "</p>");
  on_typed(packet_filter_, [this, count](const QString& text) {
    try {
      packets_->set_filter(text);
    } catch (const std::invalid_argument& error) {
      count->setText(qt(error.what()));
    }
  });
  connect(packets_, &PacketList::filter_dropped, packet_filter_, &QLineEdit::clear);
  connect(packets_, &PacketList::rows_changed, this, [this, scope, count] {
    scope->setCurrentIndex(packets_->scope() ? static_cast<int>(*packets_->scope()) + 1 : 0);
    const std::vector<std::string>& files = selection_.document()->report.files;
    count->setText(counted(static_cast<std::uint64_t>(packets_->row_count()), "packet") +
                   (files.size() > 1 ? " in " + file_name(files[packets_->model().tap()]) : ""));
  });

  auto* controls = new QWidget;
  auto* layout = new QHBoxLayout(controls);
  layout->setContentsMargins(0, 0, 6, 2);
  for (QWidget* control : std::initializer_list<QWidget*>{count, scope, packet_filter_}) layout->addWidget(control);
  return controls;
}

void CapturePage::focus_connection_filter() {
  connection_filter_->setFocus();
  connection_filter_->selectAll();
}

void CapturePage::focus_packet_filter() {
  show_replay(false);
  packet_filter_->setFocus();
  packet_filter_->selectAll();
}

void CapturePage::show_replay(bool shown) { tabs_->setCurrentIndex(shown ? 1 : 0); }

}  // namespace rocescope::gui
