#pragma once

#include <memory>

#include "libdecode/check/ledger.h"

namespace rocescope::check {

// The rules that one sender's packets must meet each by itself.
class HeaderCheck {
 public:
  enum class Fitness : std::uint8_t {
    kSound,
    kFlawed,   // It broke a rule, but its place in the PSN sequence is clear.
    kDamaged,  // A bad ICRC: nothing in it can be trusted, and its receiver must drop it.
    kUseless,  // No receiver would understand it.
  };

  // The path may damage a packet's QP number too, so whether every ICRC is wrong is a question about the host. All of
  // its checks share `host_has_good_icrcs`.
  explicit HeaderCheck(bool& host_has_good_icrcs) : host_has_good_icrcs_(&host_has_good_icrcs) {}

  Fitness check(const wire::Packet& packet, const Party& sender, Ledger& ledger);

  std::uint64_t good_icrcs() const { return good_icrcs_; }
  // `never_accepted`: its requests were resent and got no answer. `peer_is_good`: the other direction's ICRCs hold.
  void finish(const Party& sender, const wire::Endpoint& peer, bool never_accepted, bool peer_is_good,
              Ledger& ledger) const;

 private:
  struct Blame;

  Fitness check_icrc(const Blame& blame);
  bool check_fixed_fields(const Blame& blame, const wire::RareFields& rare);
  static bool check_syndrome(const Blame& blame);

  bool* host_has_good_icrcs_;
  std::uint64_t good_icrcs_ = 0;
  std::optional<wire::Service> service_;
  std::optional<std::uint16_t> pkey_;
  bool bad_psns_differ_ = false;
  bool has_known_mistake_ = false;
  std::uint64_t bad_icrcs_ = 0;
  std::unique_ptr<wire::Segment> first_bad_;
};

}  // namespace rocescope::check
