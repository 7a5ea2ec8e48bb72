#pragma once

#include <optional>

#include "libdecode/check/violation.h"
#include "libdecode/wire/qp_state.h"

namespace rocescope::check {

// What the model knows of one requester and its responder, from the packets so far.
struct ModelState {
  wire::Endpoint requester;
  wire::Endpoint responder;
  wire::QpState qp_state = wire::QpState::kRts;  // Of both: ERR after a fatal NAK.
  wire::Psn next_psn;                            // Of the requester's next new packet.
  std::optional<wire::Psn> epsn;                 // The least that the responses allow.
  std::optional<std::uint32_t> msn;
  std::optional<std::uint32_t> mtu;
  std::uint64_t outstanding_psns = 0;
  std::uint32_t outstanding_messages = 0;
  std::uint32_t outstanding_reads = 0;  // With atomics.
  std::uint32_t retries = 0;            // Resends since the last progress, like the next.
  std::uint32_t rnr_retries = 0;
  std::optional<std::uint32_t> retry_cnt;
  std::optional<std::uint32_t> rnr_retry;

  FrameNumber last_frame = 0;
  std::optional<wire::WcStatus> fatal_status;  // What a fatal NAK gives the requester.
  std::optional<wire::ResponderFlag> flag;     // Why it refused, if the context shows it.
  FrameNumber fatal_frame = 0;
  bool resent_after_fatal = false;  // So the NAK may not have arrived.
  bool saw_rnr_nak = false;
};

}  // namespace rocescope::check
