#include "app/gui/views/replay_pane.h"

#include <QEvent>
#include <QSplitter>
#include <QStackedWidget>
#include <QTextBrowser>

#include "app/gui/text.h"
#include "app/gui/theme.h"
#include "app/gui/views/widgets.h"
#include "libdecode/capture/packet_stream.h"

namespace rocescope::gui {
namespace {

constexpr std::array<TableModel::Column, 5> kColumns{{{"Frame", true}, {"Rule"}, {"By"}, {"Expected"}, {"Actual"}}};
constexpr int kMostWrapped = 300;                         // Measuring more rows would stall.
constexpr std::size_t kNeighbours = 2000;                 // On each side.
constexpr std::uint64_t kMostCheckedUnasked = 1'000'000;  // Packets.

session::CheckRequest request_of(const Document& document, std::size_t tap) {
  auto request = session::CheckRequest::of(document.settings);
  request.options.at = document.captured_at(tap);
  return request;
}

// The keys of `states` are the frames wanted.
template <typename States>
void fill_states(const Document& document, std::size_t tap, States& states, Progress& progress) {
  if (states.empty()) return;
  check::Checker checker(request_of(document, tap).options);
  capture::PacketStream stream(document.taps[tap]->frames.reread(), document.inputs.decode, true);
  auto wanted = states.begin();
  stream.read([&](const capture::PacketBatch& batch) {
    progress.report(batch.progress.value_or(0));
    for (const wire::Packet& packet : batch.packets) {
      checker.add(packet);
      if (wanted != states.end() && wanted->first == packet.frame) (wanted++)->second = checker.state();
    }
    return wanted != states.end();
  });
  if (const auto damage = stream.close().damage) throw std::runtime_error(*damage);
}

session::CheckReport check(const Document& document, std::size_t tap, Progress& progress) {
  return session::check_input({document.report.files[tap]}, request_of(document, tap),
                              [&](double share) { progress.report(share); })
      .value_or(session::CheckReport{});
}

QString budget_text(std::uint32_t used, std::optional<std::uint32_t> budget) {
  return QString::number(used) + (budget ? QString(" of %1").arg(*budget) : QString());
}

using Rows = std::array<std::pair<const char*, QString>, 8>;

Rows rows_of(const check::ModelState& state) {
  return {
      {{"QP state", qt(name_of(state.qp_state))},
       {"Outstanding", counted(state.outstanding_messages, "message") + ", " + counted(state.outstanding_psns, "PSN")},
       {"Next PSN", QString::number(state.next_psn.value())},
       {"READs, atomics", QString::number(state.outstanding_reads)},
       {"ePSN", state.epsn ? QString::number(state.epsn->value()) : "unknown"},
       {"Retries", budget_text(state.retries, state.retry_cnt)},
       {"MSN", state.msn ? QString::number(*state.msn) : "unknown"},
       {"RNR retries", budget_text(state.rnr_retries, state.rnr_retry)}}};
}

}  // namespace

ViolationModel::ViolationModel() : TableModel(kColumns) {}

void ViolationModel::set_violations(std::vector<check::Violation> violations) {
  beginResetModel();
  violations_ = std::move(violations);
  endResetModel();
}

QString ViolationModel::text(std::size_t row, int column) const {
  const check::Violation& violation = violations_[row];
  switch (column) {
    case kFrame: return QString::number(violation.frame);
    case kRule:
      return qt(info_of(violation.rule).name) +
             (violation.repeats > 0 ? QString(" ×%1").arg(violation.repeats + 1) : "");
    case kBy:
      return qt(violation.guilty.host.text()) + (violations_.size() <= kMostWrapped ? '\n' : ' ') +
             qt(name_of(violation.wrapper));
    case kExpected: return qt(violation.expected);
    default: return qt(violation.actual);
  }
}

QVariant ViolationModel::decoration(std::size_t, int column, int role) const {
  if (role != Qt::ForegroundRole || column < kExpected) return {};
  return column == kExpected ? Colours::current().green : Colours::current().red;
}

ReplayPane::ReplayPane(Selection& selection)
    : selection_(selection),
      table_(table_view("violations", &model_)),
      remarks_(new QTextBrowser),
      results_(new QStackedWidget),
      state_view_(new QTextBrowser),
      summary_(plain_label()) {
  summary_->setObjectName("replay_summary");
  state_view_->setObjectName("model_state");
  state_view_->setFrameShape(QFrame::NoFrame);
  state_view_->document()->setDocumentMargin(8);
  table_->setWordWrap(true);
  connect(
      table_->horizontalHeader(), &QHeaderView::sectionResized, this,
      [this] {
        if (model_.rowCount() <= kMostWrapped) table_->resizeRowsToContents();
      },
      Qt::QueuedConnection);
  auto* split = new QSplitter;
  split->setObjectName("replay_split");
  remarks_->setObjectName("replay_remarks");
  remarks_->setFrameShape(QFrame::NoFrame);
  remarks_->document()->setDocumentMargin(8);
  results_->addWidget(table_);
  results_->addWidget(remarks_);
  split->addWidget(results_);
  split->addWidget(state_view_);
  split->setSizes({8500, 4300});
  QToolButton* back = tool_button("replay_back", "‹ Step back", "The connection's previous packet ([)");
  QToolButton* forwards = tool_button("replay_forwards", "Step forwards ›", "The connection's next packet (])");
  lay_out_pane(this, {summary_, nullptr, back, forwards}, split);

  connect(back, &QToolButton::clicked, this, [this] { step(false); });
  connect(forwards, &QToolButton::clicked, this, [this] { step(true); });
  connect(table_->selectionModel(), &QItemSelectionModel::selectionChanged, this, [this](const QItemSelection& chosen) {
    if (chosen.isEmpty()) return;
    const FrameRef frame{tap_, model_.violations()[static_cast<std::size_t>(chosen.first().top())].frame};
    if (frame != selection_.frame()) selection_.go_to(frame);
  });
  connect(&selection, &Selection::document_changed, this, [this] {
    task_.cancel();
    tap_ = SIZE_MAX;
    setWindowTitle("Replay");
  });
  for (const auto changed : {&Selection::connection_changed, &Selection::frame_changed})
    connect(&selection, changed, this, &ReplayPane::refresh);
  connect(&task_, &Task::progressed, this, [this](double share) {
    const QString text = QString("Replaying… %1%").arg(static_cast<int>(100 * share));
    checked_ ? state_view_->setPlainText(text) : summary_->setText(text);
  });
  connect(&task_, &Task::failed, summary_, &QLabel::setText);
}

void ReplayPane::showEvent(QShowEvent*) { refresh(); }

void ReplayPane::changeEvent(QEvent* event) {
  if (event->type() == QEvent::PaletteChange) refresh();
}

void ReplayPane::step(bool forward) {
  const Trace* trace = selection_.trace();
  if (trace == nullptr) return;
  const FrameNumber from = trace->own_frame_near(selection_.frame(), forward);
  selection_.select_frame(trace->ref(forward ? trace->frames().after(from) : trace->frames().before(from)));
}

void ReplayPane::refresh() {
  if (selection_.document() == nullptr) return;
  const FrameRef frame = selection_.frame();
  if (!isVisible() && (selection_.document()->report.packets > kMostCheckedUnasked || (checked_ && frame.tap == tap_)))
    return;
  if (frame.tap != tap_) {
    task_.cancel();
    tap_ = frame.tap;
    checked_ = false;
    setWindowTitle("Replay");
    states_.clear();
    model_.set_violations({});
    remarks_->clear();
    summary_->setText("Replaying…");
  }
  show_state();
  if (!task_.running() && (!checked_ || (frame && !states_.contains(frame.frame)))) start_pass();
}

void ReplayPane::start_pass() {
  const FrameRef frame = selection_.frame();
  States wanted;
  if (frame) wanted[frame.frame];
  if (const Trace* trace = selection_.trace(); trace != nullptr && trace->connection().file == tap_) {
    const std::size_t middle = trace->frames().rank(frame.frame);
    for (std::size_t row = middle - std::min(middle, kNeighbours);
         row < std::min(middle + kNeighbours, trace->frames().size()); ++row)
      wanted[trace->frames().at(row)];
  }
  task_.start({}, [this, document = selection_.shared_document(), tap = tap_, wanted,
                   whole = !checked_](Progress& progress) mutable {
    fill_states(*document, tap, wanted, progress);
    const session::CheckReport findings = whole ? check(*document, tap, progress) : session::CheckReport{};
    return [this, findings, wanted, whole] {
      states_ = wanted;
      if (whole) show_findings(findings);
      refresh();
    };
  });
}

void ReplayPane::show_findings(const session::CheckReport& findings) {
  checked_ = true;
  model_.set_violations(findings.violations);
  fit_columns(table_, ViolationModel::kExpected);
  table_->horizontalHeader()->setSectionResizeMode(ViolationModel::kActual, QHeaderView::Stretch);
  const Document& document = *selection_.document();
  const std::uint64_t count = findings.violations.size() + findings.unlisted;
  if (count > 0) setWindowTitle("Replay: " + counted(count, "violation"));
  QString text = (count == 0 ? "No violation" : counted(count, "violation")) + " in " +
                 file_name(document.report.files[tap_]) + ", with the profile " +
                 shown_path(document.settings.profile.name) + '.';
  if (!findings.not_checked.empty())
    text += ' ' + counted(findings.not_checked.size(), "rule") + " could not be checked.";
  if (findings.error)
    text = (findings.rdma_packets > 0 ? text + " Then: " : "Not checked: ") + shown_path(*findings.error);
  QStringList details;
  for (const check::Note& note : findings.notes) details << html(note.summary);
  for (const check::NotChecked& skipped : findings.not_checked)
    details << "<b>" + html(info_of(skipped.rule).name) +
                   "</b> was not checked: " + html(skipped.reason).replace("(--at)", "(Replay &gt; Captured at)");
  remarks_->setHtml(details.join("<br>"));
  results_->setCurrentIndex(count == 0 ? 1 : 0);
  summary_->setText(text);
  summary_->setToolTip(details.isEmpty() ? QString() : "<p>" + details.join("<br>") + "</p>");
}

void ReplayPane::show_state() {
  const FrameNumber frame = selection_.frame().frame;
  const auto violation = std::ranges::find(model_.violations(), frame, &check::Violation::frame);
  if (violation == model_.violations().end()) {
    table_->setCurrentIndex({});
  } else if (model_.index(table_->currentIndex().row(), ViolationModel::kFrame).data().toULongLong() != frame) {
    table_->selectRow(static_cast<int>(violation - model_.violations().begin()));
  }
  const auto found = states_.find(frame);
  if (found == states_.end()) return state_view_->clear();
  const Colours& colours = Colours::current();
  QString text = QString("<b>The model after #%1</b> · %2")
                     .arg(frame)
                     .arg(html(selection_.document()->fetch(selection_.frame()).title()));
  if (!found->second) return state_view_->setHtml(text + "<p>It holds no state for this packet.</p>");

  // What this packet changed stands out.
  const Rows rows = rows_of(*found->second);
  const bool follows = found != states_.begin() && std::prev(found)->second &&
                       std::prev(found)->second->requester == found->second->requester;
  const Rows before = follows ? rows_of(*std::prev(found)->second) : rows;
  text += "<table cellspacing='0' cellpadding='2' width='100%' style='margin-top:4px'>";
  for (std::size_t index = 0; index < rows.size(); ++index) {
    const bool changed = rows[index] != before[index];
    text += QString("%1<td style='color:%2'>%3</td><td style='color:%4; font-weight:%5'>%6</td>")
                .arg(index % 2 == 0 ? "<tr>" : "", colours.faint.name(), rows[index].first,
                     (changed ? colours.accent : colours.ink).name(), changed ? "600" : "400", rows[index].second);
  }
  text += "</table>";
  if (const auto status = found->second->fatal_status)
    text +=
        QString("<p style='color:%1; margin:2px'>%2</p>").arg(colours.red.name(), html(wire::info_of(*status).name));
  state_view_->setHtml(text);
}

}  // namespace rocescope::gui
