#include "libdecode/flow/congestion.h"

#include <algorithm>

namespace rocescope::flow {

void Congestion::on_mark(Stamp packet) {
  if (marks++ == 0) first_mark = packet.frame;
  if (!waiting_mark_) waiting_mark_ = packet;
  packets_to_watch_ = kPacketsWatched;
}

void Congestion::on_cnp(Stamp cnp) {
  if (cnps++ == 0) first_cnp = cnp.frame;
  if (waiting_mark_) mark_to_cnp.add(std::max<Nanoseconds>(0, cnp.time - waiting_mark_.time));
  waiting_mark_ = {};
  if (waiting_cnp_ == 0 && pace_ > 0) waiting_cnp_ = cnp.time;
  packets_to_watch_ = kPacketsWatched;
}

void Congestion::merge(const Congestion& other) {
  marks += other.marks;
  cnps += other.cnps;
  unanswered_marks += other.unanswered_marks;
  for (const auto frame : {&Congestion::first_mark, &Congestion::first_cnp, &Congestion::first_unanswered_mark}) {
    if (this->*frame == 0 || (other.*frame != 0 && other.*frame < this->*frame)) this->*frame = other.*frame;
  }
  mark_to_cnp.merge(other.mark_to_cnp);
  cnp_to_cut.merge(other.cnp_to_cut);
}

bool Congestion::on_packet(Nanoseconds time, std::uint32_t bytes) {
  if (waiting_mark_ && time - waiting_mark_.time > kCnpDeadline) {
    if (unanswered_marks++ == 0) first_unanswered_mark = waiting_mark_.frame;
    waiting_mark_ = {};
  }
  if (window_packets_ == kPacePackets) {
    const double pace = static_cast<double>(time - window_start_) / static_cast<double>(window_bytes_);
    if (waiting_cnp_ != 0 && pace >= kCut * pace_) {
      cnp_to_cut.add(std::max<Nanoseconds>(0, window_start_ - waiting_cnp_));
      waiting_cnp_ = 0;
    }
    if (waiting_cnp_ == 0) pace_ = pace;
    window_packets_ = 0;
  }
  if (window_packets_++ == 0) {
    window_start_ = time;
    window_bytes_ = 0;
  }
  window_bytes_ += bytes;
  if (packets_to_watch_ > 0) --packets_to_watch_;
  if (packets_to_watch_ > 0 || waiting_mark_) return true;
  window_packets_ = 0;
  waiting_cnp_ = 0;
  pace_ = 0;
  return false;
}

}  // namespace rocescope::flow
