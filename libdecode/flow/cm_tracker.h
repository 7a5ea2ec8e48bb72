#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "libdecode/flow/position.h"
#include "libdecode/site/context.h"
#include "libdecode/wire/cm.h"

namespace rocescope::flow {

// Two QPs that a REQ and its REP connected. The first end sent the REQ.
struct Agreement {
  std::array<wire::Endpoint, 2> ends;
  std::array<site::QpSettings, 2> settings;
};

// Attempts to connect that came to nothing for one reason between two hosts.
struct FailedConnect {
  wire::Address client;
  wire::Address server;
  std::optional<std::uint16_t> reject_reason;  // Empty: a REQ was repeated and never answered.
  bool rejected_by_client = false;
  std::uint64_t service_id = 0;
  std::uint64_t attempts = 0;
  FrameNumber request_frame = 0;  // Of the first attempt; 0 if it was not captured.
  FrameNumber last_frame = 0;     // Its REJ, or its last repetition.
};

// Follows the RDMA CM exchanges on QP 1.
class CmTracker {
 public:
  static constexpr std::size_t kMostPending = 1 << 16;
  static constexpr std::size_t kMostFailures = 1 << 10;

  // Returns the agreement that this message completes.
  std::optional<Agreement> on_message(const wire::Packet& packet, const wire::CmMessage& message);

  std::uint64_t messages() const { return messages_; }
  std::vector<FailedConnect> failures() const;

 private:
  struct Request {
    std::optional<wire::CmOffer> offer;
    Stamp first;
    Stamp last;
    std::uint32_t repeats = 0;
  };
  using RequestKey = std::tuple<wire::Address, wire::Address, std::uint32_t>;  // Client, server, the client's ID.
  using FailureKey = std::tuple<wire::Address, wire::Address, std::optional<std::uint16_t>>;

  void on_request(const wire::Packet& packet, const wire::CmMessage& message);
  void on_reject(const wire::Packet& packet, const wire::CmMessage& message);

  std::map<RequestKey, Request> pending_;
  std::map<FailureKey, FailedConnect> rejected_;
  RequestKey last_rejected_;
  std::uint64_t messages_ = 0;
};

}  // namespace rocescope::flow
