#pragma once

#include "libdecode/nic/qp_context.h"

namespace rocescope::nic {

// Takes work from the send queue, segments it, and fills the BTH and RETH.
class RequesterFrontend {
 public:
  explicit RequesterFrontend(QpContext& qp) : qp_(qp) {}

  bool has_packet() const;
  // Requires has_packet(). False if the work failed locally instead.
  bool next_packet(Packet& packet);

 private:
  WcStatus local_status(const WorkRequest& request) const;
  bool may_start(const WorkRequest& request) const;
  bool is_signalled(const Work& work) const;
  bool start_work();
  // Returns the PSNs that the packet takes.
  Position fill(const Work& work, Position position, Packet& packet) const;

  QpContext& qp_;
};

}  // namespace rocescope::nic
