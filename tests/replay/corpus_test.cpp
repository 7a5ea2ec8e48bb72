#include <fmt/core.h>
#include <gtest/gtest.h>

#include <boost/json/parse.hpp>
#include <set>

#include "libdecode/session/check_file.h"
#include "tests/replay/bench.h"
#include "tests/support/files.h"
#include "tests/support/lab.h"

// The checker and the model against stacks that we did not write.
namespace rocescope::test {
namespace {

namespace fs = std::filesystem;
namespace json = boost::json;
using wire::Operation;

std::uint32_t number(const json::value& object, const char* key) { return object.at(key).to_number<std::uint32_t>(); }
std::string text(const json::value& object, const char* key) { return object.at(key).as_string().c_str(); }
wire::Endpoint end_of(const json::value& connection, const std::string& side) {
  return {*wire::Address::parse(text(connection, (side + "_ip").c_str())), number(connection, (side + "_qpn").c_str())};
}
std::uint32_t access_of(const json::value& names) {
  std::uint32_t access = 0;
  for (const json::value& name : names.as_array()) access |= wire::access_named(name.as_string().c_str()).value();
  return access;
}

// One Soft-RoCE case: how the lab set it up.
struct LabSetup {
  explicit LabSetup(const fs::path& from) : folder(from), truth(json::parse(read_file(from / "truth.json"))) {}

  bool has_context() const { return !truth.at("memory_regions").is_null(); }
  bool did(const char* words) const { return text(truth.at("fault"), "what").find(words) != std::string::npos; }
  const json::value* fault(const char* key) const { return truth.at("fault").as_object().if_contains(key); }
  std::uint32_t number_after(const std::string& words) const {
    const std::string what = text(truth.at("fault"), "what");
    return static_cast<std::uint32_t>(std::stoul(what.substr(what.find(words) + words.size())));
  }

  nic::QpAttributes attributes(const json::value& connection, bool of_responder) const {
    const json::value& qp = truth.at("qp");
    const wire::Endpoint peer = end_of(connection, of_responder ? "requester" : "responder");
    nic::QpAttributes result{.peer = peer.host,
                             .dest_qpn = *peer.qpn,
                             .mtu = number(qp, "mtu"),
                             .rq_psn = number(connection, "start_psn"),
                             .sq_psn = number(connection, "start_psn"),
                             .max_dest_rd_atomic = number(qp, "max_dest_rd_atomic"),
                             .max_rd_atomic = number(qp, "max_rd_atomic"),
                             .min_rnr_timer = number(qp, "min_rnr_timer"),
                             .timeout = number(qp, "timeout"),
                             .retry_cnt = number(qp, "retry_cnt"),
                             .rnr_retry = number(qp, "rnr_retry")};
    if (of_responder && fault("responder_mtu") != nullptr) result.mtu = number(truth.at("fault"), "responder_mtu");
    if (did("rq_psn is ")) result.rq_psn = number_after("rq_psn is ");
    return result;
  }

  std::vector<nic::Region> regions() const {
    std::vector<nic::Region> result;
    for (const json::value& region : truth.at("memory_regions").as_array()) {
      result.push_back({number(region, "rkey"), region.at("addr").to_number<std::uint64_t>(), number(region, "length"),
                        number(region, "pd"), access_of(region.at("access")) | wire::kLocalWrite});
    }
    return result;
  }

  site::Context context() const {
    site::Context result;
    if (!has_context()) return result;
    for (const json::value& connection : truth.at("connections").as_array()) {
      for (const bool responder : {false, true}) {
        const nic::QpAttributes is = attributes(connection, responder);
        result.queue_pairs[end_of(connection, responder ? "responder" : "requester")] = {
            wire::Endpoint{is.peer, is.dest_qpn},
            {is.mtu, is.timeout, is.retry_cnt, is.rnr_retry, is.min_rnr_timer, is.max_rd_atomic,
             is.max_dest_rd_atomic}};
      }
    }
    const wire::Address host = end_of(truth.at("connections").at(0), "responder").host;
    for (const nic::Region& region : regions())
      result.memory_regions.push_back({host, region.key, region.address, region.length, region.pd, region.access});
    return result;
  }

  fs::path folder;
  json::value truth;
};

TEST(Corpus, PublicCapturesHaveOneFault) {
  SKIP_WITHOUT_CORPUS();
  for (const fs::path& path : sorted_entries(corpus_path("public-captures/rdma"))) {
    const std::string name = path.filename();
    const std::string own = name.starts_with("mlx") ? "connectx" : name.starts_with("rxe") ? "softroce" : "generic";
    for (const std::string& profile : {std::string("generic"), own}) {
      const session::CheckReport report = session::check_input({path}, {{site::load_profile(profile)}}).value();
      if (name.starts_with("custom-stack")) {
        EXPECT_EQ(report.violations.at(0).frame, 70U);
        EXPECT_EQ(report.violations.at(0).rule, check::Rule::kPsnReused);
        continue;
      }
      EXPECT_EQ(text_of(report), "") << name << " under " << profile;
      if (name.starts_with("mlx-rc-write-coalesced")) {
        EXPECT_EQ(report.notes.at(0).cause, "headers_rewritten");
      }
    }
  }
}

TEST(Corpus, NoEndpointIsBlamedForWhatTheRelayOrTheProgramDid) {
  for (const LabCase& recorded : lab_cases()) {
    const fs::path folder = recorded.requester.parent_path();
    const LabSetup lab(folder);
    const site::Context context = lab.context();
    const site::Log log = site::parse_log(read_file(folder / "wc.log"));
    for (const std::string side : {"requester", "responder"}) {
      std::vector<session::CheckRequest> requests{
          {}, {{.profile = site::load_profile("softroce"), .context = &context}, &log}};
      if (lab.has_context())
        requests.emplace_back(requests.back()).options.at = end_of(lab.truth.at("connections").at(0), side).host;
      for (const session::CheckRequest& request : requests) {
        session::CheckReport report = session::check_input({folder / (side + ".pcap")}, request).value();
        // These cases stand for a sender with a wrong ICRC routine, and both taps show it.
        if (lab.did("ICRC byte-swapped")) {
          EXPECT_GT(std::erase_if(report.violations, [](const auto& each) { return each.rule == check::Rule::kIcrc; }),
                    0U);
        }
        EXPECT_EQ(text_of(report), "") << folder << " " << side << " under " << report.profile;
      }
    }
  }
}

nic::Packet as_received(const Recorded& recorded) {
  nic::Packet packet{recorded.packet()};
  packet.rare = wire::rare_fields(packet);
  return packet;
}

// One connection of a case, replayed against the model.
class Rerun {
 public:
  Rerun(const LabSetup& lab, const json::value& connection)
      : lab_(lab),
        connection_(connection),
        requester_(end_of(connection, "requester")),
        responder_(end_of(connection, "responder")) {}

  // The model's responder gets the requests that arrived. Says how its responses differ; empty if they do not.
  std::string compare_responses(const Recording& at_responder) {
    nic::Nic device({responder_.host, profile_, 200e9, false});
    const std::vector<nic::Packet> requests = packets(at_responder, responder_, true);
    if (requests.empty()) return {};
    prepare_responder(device, requests);
    std::vector<std::string> modelled;
    for (const nic::Packet& request : requests) {
      act_as_the_program(device, request, requests);
      device.receive(request);
      for (nic::Packet response; device.transmit(response);) modelled.push_back(summary(response));
    }
    std::vector<std::string> real;
    for (const nic::Packet& response : packets(at_responder, requester_, false)) real.push_back(summary(response));
    const auto [ours, theirs] = std::ranges::mismatch(modelled, real);
    if (ours == modelled.end() && theirs == real.end()) return {};
    return fmt::format("response {}: model {}, real {}", ours - modelled.begin(),
                       ours == modelled.end() ? "none" : *ours, theirs == real.end() ? "none" : *theirs);
  }

  // The model's requester posts the requests that left, and gets the responses that arrived, each at its time.
  std::string compare_status(const Recording& at_requester) const {
    wire::WcStatus status = wire::WcStatus::kSuccess;
    nic::Nic device({requester_.host, profile_, 200e9, false, [&](const nic::Completion& completion) {
                       if (status == wire::WcStatus::kSuccess) status = completion.status;
                     }});
    const std::vector<nic::Packet> requests = packets(at_requester, responder_, true);
    std::multimap<wire::FrameNumber, std::pair<Nanoseconds, std::function<void()>>> events;
    device.create_qp(*requester_.qpn, requests.empty() ? wire::Service::kRc : requests[0].info().service, 0);
    const nic::QpAttributes attributes = lab_.attributes(connection_, false);
    device.connect(*requester_.qpn, attributes);
    for (const auto& posted : work_of(requests, attributes))
      events.insert({posted.first->frame,
                     {posted.first->time, [&, work = posted.second] { device.post_send(*requester_.qpn, work); }}});
    for (const nic::Packet& response : packets(at_requester, requester_, false))
      events.insert({response.frame, {response.time, [&, response] { device.receive(response); }}});
    events.insert({UINT64_MAX, {at_requester.back().time + 60 * kSecond, [] {}}});

    const auto run_until = [&](nic::Picoseconds time) {
      nic::Picoseconds now = 0;
      do {
        for (nic::Packet sent; device.transmit(sent);) continue;
        device.advance(now = std::min(time, device.next_deadline()));
      } while (now < time);
    };
    for (const auto& [frame, event] : events) {
      run_until((event.first - at_requester.front().time) * nic::kNanosecond);
      event.second();
    }
    const std::string real = text(connection_, "wc_status");
    return wire::info_of(status).name == real
               ? ""
               : fmt::format("status: model {}, real {}", wire::info_of(status).name, real);
  }

 private:
  // The lab may send requests to a wrong QP on purpose.
  std::vector<nic::Packet> packets(const Recording& recording, const wire::Endpoint& to, bool requests) const {
    std::vector<nic::Packet> result;
    for (wire::FrameNumber frame = 0; const Recorded& recorded : recording) {
      nic::Packet packet = as_received(recorded);
      packet.frame = ++frame;
      if (packet.kind == wire::Kind::kRdma && packet.destination == to.host && packet.info().is_request() == requests &&
          (packet.dest_qp == to.qpn || lab_.truth.at("connections").as_array().size() == 1))
        result.push_back(packet);
    }
    return result;
  }

  static std::string summary(const nic::Packet& packet) {
    const bool has_aeth = packet.info().has(wire::kAeth);
    return fmt::format("{} PSN {} syndrome {:#x} MSN {} with {} bytes", wire::opcode_name(packet.opcode),
                       packet.psn.value(), has_aeth ? packet.syndrome : 0, has_aeth ? packet.msn : 0,
                       packet.payload_length);
  }

  static std::vector<std::pair<const nic::Packet*, nic::WorkRequest>> work_of(const std::vector<nic::Packet>& requests,
                                                                              const nic::QpAttributes& attributes) {
    std::vector<std::pair<const nic::Packet*, nic::WorkRequest>> work;
    wire::Psn next(attributes.sq_psn);
    for (const nic::Packet& request : requests) {
      const wire::OpcodeInfo& info = request.info();
      if (request.psn != next) continue;
      next = next + (info.operation == Operation::kRead ? wire::packets_for(request.dma_length, attributes.mtu) : 1);
      if (info.starts_message())
        work.push_back({&request, {.operation = info.operation, .length = request.dma_length}});
      if (info.operation == Operation::kSend) work.back().second.length += request.payload_length;
    }
    return work;
  }

  bool is_fault(const nic::Packet& request) const {
    return connection_.at("faulty").as_bool() && lab_.fault("psn") != nullptr &&
           request.psn.value() == number(lab_.truth.at("fault"), "psn");
  }

  // The context has the regions as they ended. Where the program changed them, all was allowed before the fault.
  void prepare_responder(nic::Nic& device, const std::vector<nic::Packet>& requests) {
    const std::vector<nic::Region> regions = lab_.regions();
    std::uint32_t pd = regions.empty() ? 0 : number(lab_.truth.at("memory_regions").at(0), "qp_pd");
    for (const nic::Region& region : regions) {
      device.register_memory(region);
      if (!connection_.at("faulty").as_bool() && std::ranges::count(requests, region.key, &nic::Packet::rkey) > 0)
        pd = region.pd;
    }
    device.create_qp(*responder_.qpn, requests[0].info().service, pd);
    nic::QpAttributes attributes = lab_.attributes(connection_, true);
    attributes.qkey = requests[0].rare.qkey;
    device.connect(*responder_.qpn, attributes);
    const bool changed = lab_.did("deregistered") || lab_.did("rebound") || lab_.did("the new MR");
    for (const nic::Packet& request : requests) {
      if (is_fault(request)) break;
      if (!request.info().has(wire::kIeth) && !(changed && request.info().has(wire::kReth | wire::kAtomicEth)))
        continue;
      const std::uint32_t key = request.info().has(wire::kIeth) ? request.immediate : request.rkey;
      device.register_memory({key, 0, UINT64_MAX, pd, simulate::kDefaultRegion.access});
      if (changed) early_keys_.insert(key);
    }
  }

  void act_as_the_program(nic::Nic& device, const nic::Packet& request, const std::vector<nic::Packet>& requests) {
    const std::uint32_t qpn = *responder_.qpn;
    if (is_fault(request) && !std::exchange(fault_reached_, true)) {
      for (const std::uint32_t key : early_keys_) device.mmu().remove(key);
      for (const nic::Region& region : lab_.regions()) device.register_memory(region);
      if (lab_.did("before PSN")) device.modify_qp(qpn, wire::QpState::kErr);
      if (const json::value* access = lab_.fault("responder_qp_access"))
        device.modify_qp(qpn, wire::QpState::kRts, {.access = access_of(*access)}, wire::kQpAccessFlags);
    }
    const bool comes_again = std::any_of(&request + 1, requests.data() + requests.size(),
                                         [&](const nic::Packet& later) { return is_fault(later); });
    const bool withheld = fault_reached_ && (lab_.did("no receive") || (lab_.did("posted late") && comes_again));
    const wire::OpcodeInfo& info = request.info();
    const bool is_due = info.needs_receive() && (info.starts_message() || info.operation == Operation::kWrite);
    if (withheld || !is_due || !device.qp(qpn).receive_queue.empty()) return;
    const nic::Packet* last = &request;
    while (!last->info().ends_message() && last != &requests.back()) ++last;
    const bool is_short = lab_.did("-byte receive") &&
                          std::any_of(&request, last + 1, [&](const nic::Packet& each) { return is_fault(each); });
    device.post_receive(qpn, {.length = is_short ? lab_.number_after("into a ") : UINT32_MAX});
  }

  const LabSetup& lab_;
  const json::value& connection_;
  wire::Endpoint requester_;
  wire::Endpoint responder_;
  site::Profile profile_ = site::load_profile("softroce");
  std::set<std::uint32_t> early_keys_;
  bool fault_reached_ = false;
};

TEST(Corpus, TheModelAnswersAndEndsAsSoftRoceDoes) {
  std::size_t cases = 0;
  std::size_t agreeing = 0;
  std::string differences;
  for (const LabCase& recorded : lab_cases()) {
    const fs::path folder = recorded.requester.parent_path();
    const LabSetup lab(folder);
    if (!lab.has_context()) continue;
    const Recording at_requester = load(folder / "requester.pcap");
    const Recording at_responder = load(folder / "responder.pcap");
    std::string difference;
    for (const json::value& connection : lab.truth.at("connections").as_array()) {
      Rerun rerun(lab, connection);
      if (difference.empty()) difference = rerun.compare_responses(at_responder) + rerun.compare_status(at_requester);
    }
    ++cases;
    agreeing += difference.empty() ? 1 : 0;
    if (!difference.empty()) differences += recorded.name + ": " + difference + "\n";
  }
  // As docs/model.md claims.
  EXPECT_EQ(cases, 151U);
  EXPECT_GE(agreeing, 149U) << differences;
}

}  // namespace
}  // namespace rocescope::test
