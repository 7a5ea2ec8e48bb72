#include "libdecode/nic/completer_retry.h"

namespace rocescope::nic {

void CompleterRetry::restart_timer() {
  if (qp_.waiting_for_receiver) return;
  const auto code = static_cast<std::uint8_t>(std::max(qp_.attributes.timeout, qp_.device.profile.timeout_floor));
  const bool running = qp_.attributes.timeout != 0 && qp_.acked < qp_.sent;
  deadline_ = running ? qp_.device.now + wire::ack_timeout(code) * kNanosecond : kNever;
}

void CompleterRetry::on_sent() {
  if (deadline_ == kNever) restart_timer();
}

void CompleterRetry::on_progress() {
  retries_ = rnr_retries_ = 0;
  retrying_ = false;
  restart_timer();
}

void CompleterRetry::fail(WcStatus status) {
  qp_.fail_send_queue(status);
  qp_.enter_error();
  deadline_ = kNever;
}

bool CompleterRetry::spend_retry() {
  if (retries_++ == resend_limit(qp_.attributes.retry_cnt, qp_.device.profile.retry_7_is_unlimited.usual())) {
    fail(WcStatus::kRetryExcErr);
    return false;
  }
  retrying_ = true;
  return true;
}

// The timer starts again with the first resent packet.
void CompleterRetry::go_back() {
  qp_.cursor = qp_.store.fetch_for_retry();
  qp_.timed.reset();
  if (!qp_.waiting_for_receiver) deadline_ = kNever;
}

void CompleterRetry::on_deadline() {
  deadline_ = kNever;
  if (qp_.waiting_for_receiver) {
    ++qp_.device.counters.rnr_waits;
    qp_.waiting_for_receiver = false;
    go_back();
  } else if (qp_.acked < qp_.sent) {
    ++qp_.device.counters.timeouts;
    if (spend_retry()) go_back();
  }
}

void CompleterRetry::on_sequence_nak(Position missing) {
  if (retrying_ || !spend_retry()) return;
  if (!qp_.device.profile.selective_repeat.usual() || qp_.waiting_for_receiver) return go_back();
  qp_.resend_only = missing;
  deadline_ = kNever;
}

void CompleterRetry::on_implied_nak() {
  if (retrying_) return;
  ++qp_.device.counters.implied_naks;
  if (spend_retry()) go_back();
}

void CompleterRetry::on_rnr_nak(std::uint8_t syndrome) {
  if (qp_.waiting_for_receiver) return;
  if (rnr_retries_++ == resend_limit(qp_.attributes.rnr_retry, true)) return fail(WcStatus::kRnrRetryExcErr);
  qp_.waiting_for_receiver = true;
  qp_.resend_only.reset();
  deadline_ = qp_.device.now + wire::rnr_wait(syndrome) * kNanosecond;
}

}  // namespace rocescope::nic
