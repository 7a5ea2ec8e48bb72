#include "libdecode/result/cause.h"

#include <algorithm>
#include <array>

namespace rocescope::result {
namespace {

constexpr std::array kCauses{
    CauseInfo{"never_reachable",
              "There is no RoCE path between the two addresses: nothing is answered from the first packet on.",
              "Pick a routable RoCEv2 GID on each host (show_gids; NCCL_IB_GID_INDEX, UCX_IB_GID_INDEX, perftest -x). "
              "Keep traffic on its rail (NCCL_CROSS_NIC=0) or add routes. A longer timeout will not help."},
    CauseInfo{"path_mtu_too_small", "Some hop drops every frame above a certain size, while small operations work.",
              "Raise the Ethernet MTU on every hop to at least the path MTU plus 100 bytes (ping -M do -s SIZE finds "
              "the hop), or lower the QPs' path_mtu to 1024 (perftest -m, UCX_IB_PATH_MTU)."},
    CauseInfo{"link_down", "All busy QPs of a host or link go silent at the same moment.",
              "If the peer's process is still running, check the link's flap and error counters at both ends (ethtool "
              "-S, the switch log), its cable and its "
              "optics. To outlast short outages, raise the timeout (NCCL_IB_TIMEOUT, UCX_RC_TIMEOUT)."},
    CauseInfo{"peer_qp_gone", "One QP goes unanswered while its host keeps answering others.",
              "Read the peer's log first: its process probably exited or reset the QP. Reconnect after a restart, and "
              "check the QP numbers exchanged at set-up."},
    CauseInfo{
        "congestion_loss", "A queue overflows, and many QPs lose packets together.",
        "Enable PFC and ECN for the RoCE class on every hop, and send in that class (NCCL_IB_TC, UCX_IB_TRAFFIC_CLASS, "
        "perftest --tclass; the value is DSCP x 4 + 2). On a lossy fabric, enable the NIC's lossy mode."},
    CauseInfo{"traffic_class_mismatch", "The QPs that lose packets use another DSCP than those that do not.",
              "Put every QP in the fabric's lossless class at both ends (NCCL_IB_TC, UCX_IB_TRAFFIC_CLASS, perftest "
              "--tclass, cma_roce_tos; the value is DSCP x 4 + 2), and make the switches trust DSCP."},
    CauseInfo{"bad_icrc", "Packets carry a wrong ICRC, and the receiver drops them without a NAK.",
              "If every packet of one sender is affected, fix its ICRC computation. If only some are, look for a "
              "device that rewrites headers or corrupts frames behind the Ethernet FCS check."},
    CauseInfo{"mtu_mismatch", "The two QPs have different path MTUs.",
              "Give both QPs the same path_mtu, the smaller of the two ports' active MTUs (ibv_devinfo shows them; "
              "perftest -m, UCX_IB_PATH_MTU)."},
    CauseInfo{"misaligned_atomic", "An atomic's address is not a multiple of 8.", "Align the remote word to 8 bytes."},
    CauseInfo{"reordering", "Packets arrive in another order than they left, which go-back-N treats as loss.",
              "Keep each QP on one path: turn off per-packet load balancing or adaptive routing, or enable "
              "out-of-order receive on both NICs."},
    CauseInfo{"duplicated_packets", "A packet that left once arrives twice.",
              "Look for a forwarding loop, flooding, or a bond or LAG that sends on two members."},
    CauseInfo{"start_psn_mismatch", "The two ends disagree about the first PSN.",
              "Make each side's sq_psn equal the other's rq_psn: check the values exchanged at set-up, and that "
              "neither end kept a PSN from an earlier connection."},
    CauseInfo{"connection_rejected", "A CM connection request draws a reject.",
              "Read the server's log for why it rejected the connection."},
    CauseInfo{"packet_altered", "A header field differs between two taps.",
              "Find the device between those taps that changes the packet. If the ICRC is still right, it recomputes "
              "it: a NIC, an FPGA or a gateway, not a cable."},
    CauseInfo{"psn_reused", "The requester uses a PSN of a READ's responses for its next request.",
              "A READ takes one PSN for each response packet. Make the requester advance its PSN by ceil(length / "
              "MTU), and check that both QPs have the same path_mtu."},
    CauseInfo{"receive_too_small", "A SEND draws NAK 0x61.",
              "Look for IBV_WC_LOC_LEN_ERR at the responder and post larger receives. Otherwise compare the two QPs' "
              "path_mtu."},
    CauseInfo{"bad_receive_buffer", "A SEND draws NAK 0x63: its receive is too small, or has a bad lkey or address.",
              "Read the responder's own completion (IBV_WC_LOC_LEN_ERR or IBV_WC_LOC_PROT_ERR), and check the size and "
              "lkey of the receives that it posts."},
    CauseInfo{"responder_memory_fault",
              "A READ, WRITE or atomic draws NAK 0x63: the responder's NIC cannot reach the memory.",
              "Read the responder's kernel log. For GPU memory, retry with host memory (NCCL_NET_GDR_LEVEL=0), then "
              "check ACS, the IOMMU and the peer-memory or DMA-BUF driver."},
    CauseInfo{"page_fault", "A READ, an atomic or a plain WRITE draws RNR NAKs: the responder's NIC waits for a page.",
              "The responder's region uses on-demand paging. Prefetch its pages (ibv_advise_mr) or register it without "
              "IBV_ACCESS_ON_DEMAND, and set rnr_retry to 7."},
    CauseInfo{"resent_too_early", "Nothing is lost: the answer takes longer than the requester's timer allows.",
              "Find what delays the packets: PFC pauses, a deep queue, a long link or a slow responder. If the delay "
              "is normal there, raise the QP's timeout or, with adaptive retransmission, the NIC's shortest timer."},
    CauseInfo{"scattered_loss", "Many QPs of one host or link lose single packets, at unrelated times.",
              "Check the FCS and symbol error counters on that path (ethtool -S, mlxlink, the switch ports), and "
              "replace the cable or optics whose counters rise. If none does, check PFC."},
    CauseInfo{"pause_storm", "A port keeps a priority paused for a long time.",
              "Find the receiver that does not drain, at the start of the chain of pauses, and enable the PFC watchdog "
              "on the switches and the NIC's pause storm prevention."},
};

}  // namespace

std::span<const CauseInfo> causes() { return kCauses; }

const CauseInfo* cause_named(std::string_view name) {
  const auto* found = std::ranges::find(kCauses, name, &CauseInfo::name);
  return found == kCauses.end() ? nullptr : found;
}

}  // namespace rocescope::result
