#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "libdecode/flow/message.h"

namespace rocescope::flow {

// What an episode's time was lost to.
enum class Trouble : std::uint8_t {
  kTimeout,
  kRnrWait,
  kGoBackN,
  kImpliedNak,
  kRefusal,
  kPsnDisagreement,
  kSelectiveRepeat
};
inline constexpr std::size_t kTroubleCount = 7;
std::string_view name_of(Trouble trouble);

// One spell of trouble: everything that happened while one PSN would not get through.
struct Episode {
  Position stuck = 0;
  Position rewound_to = 0;         // Where the latest resend began.
  Position resent_to = 0;          // One past the highest PSN that was resent.
  Position horizon = 0;            // The first PSN that was unsent at the latest NAK or resend.
  std::optional<Message> message;  // The one that holds `stuck`, if it was seen.

  Nanoseconds began = 0;
  Nanoseconds ended = 0;
  Nanoseconds longest_wait = 0;  // Before a resend that a timeout prompted.
  Nanoseconds shortest_wait = 0;
  Nanoseconds latest_wait = 0;
  Nanoseconds longest_ignored = 0;  // From an answer to the resend that followed it.
  Stamp first_answer;
  Stamp first_nak, last_nak;  // Of any kind.
  Stamp first_resend, last_resend;
  FrameNumber hole_frame = 0;       // Showed that `stuck`, or its response, was missing.
  FrameNumber answer_frame = 0;     // The latest answer to `stuck`.
  FrameNumber ignored_frame = 0;    // The first answer to `stuck` that a resend followed.
  FrameNumber overtaken_frame = 0;  // `stuck` itself, arriving after later PSNs without being resent.
  FrameNumber damaged_frame = 0;    // A copy of `stuck` with a bad ICRC.
  FrameNumber stray_frame = 0;      // An ACK of a PSN that was never sent.
  wire::Psn stray_psn;

  std::uint64_t resent_packets = 0;
  std::uint64_t resent_bytes = 0;
  std::uint32_t resends = 0;      // Times that the requester went back.
  std::uint32_t timeouts = 0;     // Resends that came too late for anything but the timer to have prompted them.
  std::uint32_t rnr_resends = 0;  // Resends that an RNR wait prompted.
  std::uint32_t sequence_naks = 0;
  std::uint32_t rnr_naks = 0;
  std::uint32_t unheeded_naks = 0;       // The next resend's timing shows that the requester did not get them.
  std::uint32_t ignored_answers = 0;     // Resends although the answer had passed the tap.
  std::uint32_t unanswered_resends = 0;  // Since the last answer or NAK.
  std::uint32_t attempts_with = 0;       // Transmissions in which `stuck` passed the tap.
  std::uint32_t attempts_without = 0;    // Transmissions in which only later PSNs did.
  std::uint32_t later_responses = 0;     // Responses beyond `stuck` after the first resend.
  std::uint32_t steady_waits = 0;        // The latest timeouts, as far as they took equally long.
  std::uint32_t resent_asking = 0;       // Resent packets that ask for an answer.
  std::uint32_t answers = 0;             // Since the first resend, to the PSNs that were resent.
  std::uint32_t final_answers = 0;       // Those to the last of them.

  std::uint16_t stuck_length = 0;  // Of the stuck packet, from its IP header on; 0 if unknown.
  std::uint8_t rnr_syndrome = 0;
  std::uint8_t fatal_syndrome = 0;
  bool original_seen = false;     // The first transmission of `stuck` passed the tap.
  bool awaits_response = false;   // `stuck` belongs to a READ or atomic.
  bool response_lost = false;     // The responder executed it, and its response did not pass the tap.
  bool answer_damaged = false;    // The latest answer had a bad ICRC.
  bool psn_reused = false;        // The requester used a PSN of a READ again for something else.
  bool nothing_executed = false;  // The responder's MSN was still 0.
  bool after_progress = false;    // The lane had been answered before it.
  bool answered = false;          // Since the latest resend.
  bool moved_on = false;          // The requester has demonstrably gone past it.
  bool sent_more = false;         // New PSNs followed the latest resend.
  bool skipped_some = false;      // A resend left out PSNs in its middle, or the capture did.
  bool waits_shrank = false;      // A timeout came much sooner than the one before.
  bool selective = false;         // A resend skipped PSNs that had arrived: not go-back-N.

  bool is_over() const { return answered || moved_on; }
  void add_timeout(Nanoseconds wait);
  // The responder answered the original too, and not only the resends: it had them all.
  bool every_copy_was_answered() const;
  Nanoseconds cost() const { return std::max<Nanoseconds>(0, ended - began); }
  FrameNumber first_frame() const;
  Trouble trouble() const;
};

// A lane's latest episode and its costliest earlier ones. The totals cover all of them.
class EpisodeLog {
 public:
  static constexpr std::size_t kMostKept = 8;

  struct Totals {
    std::uint64_t episodes = 0;
    std::array<Nanoseconds, kTroubleCount> time_lost{};
    std::array<std::uint64_t, kTroubleCount> count{};

    void add(const Episode& episode);
    void add(const Totals& other);
  };

  bool empty() const { return kept_.empty(); }
  std::span<const Episode> kept() const { return kept_; }  // Oldest first.
  Episode* latest() { return kept_.empty() ? nullptr : &kept_.back(); }
  // The one before the latest; null if that is no longer kept.
  Episode* previous() { return kept_.size() < 2 ? nullptr : &kept_.end()[-2]; }
  const Episode* latest() const { return kept_.empty() ? nullptr : &kept_.back(); }
  Totals totals() const;

  Episode& open();
  template <typename Predicate>
  void drop_if(Predicate predicate) {
    std::erase_if(kept_, predicate);
  }
  // Takes in the episodes of another lane whose positions are `shift` lower.
  void merge(const EpisodeLog& other, Position shift);

 private:
  void trim();

  std::vector<Episode> kept_;
  std::vector<Totals> dropped_;  // Empty or one: most lanes never drop an episode, and should not pay for it.
};

}  // namespace rocescope::flow
