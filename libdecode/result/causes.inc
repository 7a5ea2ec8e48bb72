// The catalogue of causes. A new one needs a row here, the rule that names it, and an input that shows it.
// CAUSE(identifier, name, rank, meaning, signature, fix); see CauseInfo.

// Why packets were lost, late or ignored.
CAUSE(kNeverReachable, "never_reachable", kShown,
      "There is no RoCE path between the two addresses: nothing is answered from the first packet on.",
      "No QP between the two addresses is ever answered. RoCEv1, a link-local address, hop limit 1, unanswered ARP or "
      "an ICMP error support it.",
      "Pick a routable RoCEv2 GID on each host (show_gids; NCCL_IB_GID_INDEX, UCX_IB_GID_INDEX, perftest -x). Keep "
      "traffic on its rail (NCCL_CROSS_NIC=0) or add routes. A longer timeout will not help.")
CAUSE(kPathMtuTooSmall, "path_mtu_too_small", kShown,
      "Some hop drops every frame above a certain size, while small operations work.",
      "The stuck packet is longer than any that got through, or ICMP says that it is too big.",
      "Raise the Ethernet MTU on every hop to at least the path MTU plus 100 bytes (ping -M do -s SIZE finds the hop), "
      "or lower the QPs' path_mtu to 1024 (perftest -m, UCX_IB_PATH_MTU).")
CAUSE(kLinkDown, "link_down", kShared, "All busy QPs of a host or link go silent at the same moment.",
      "Four or more working QPs of a host or link time out together, and none works meanwhile.",
      "If the peer's process is still running, check the link's flap and error counters at both ends (ethtool -S, the "
      "switch log), its cable and its optics. To outlast short outages, raise the timeout (NCCL_IB_TIMEOUT, "
      "UCX_RC_TIMEOUT).")
CAUSE(kPeerQpGone, "peer_qp_gone", kByElimination, "One QP goes unanswered while its host keeps answering others.",
      "A QP is unanswered while its host answers other QPs or sends other traffic. One dead ECMP path looks the same.",
      "Read the peer's log first: its process probably exited or reset the QP. Reconnect after a restart, and check "
      "the QP numbers exchanged at set-up.")
CAUSE(kCongestionLoss, "congestion_loss", kShared, "A queue overflows, and many QPs lose packets together.",
      "Four or more QPs lose packets at the same moment, or beside CE marks.",
      "Enable PFC and ECN for the RoCE class on every hop, and send in that class (NCCL_IB_TC, UCX_IB_TRAFFIC_CLASS, "
      "perftest --tclass; the value is DSCP x 4 + 2). On a lossy fabric, enable the NIC's lossy mode.")
CAUSE(kScatteredLoss, "scattered_loss", kShared,
      "Many QPs of one host or link lose single packets, at unrelated times.",
      "Four or more QPs of one host or link lose packets at unrelated times, and others do not.",
      "Check the FCS and symbol error counters on that path (ethtool -S, mlxlink, the switch ports), and replace the "
      "cable or optics whose counters rise. If none does, check PFC.")
CAUSE(kTrafficClassMismatch, "traffic_class_mismatch", kShared,
      "The QPs that lose packets use another DSCP than those that do not.",
      "QPs of one DSCP lose packets repeatedly, while three or more of another lose none between the same hosts.",
      "Put every QP in the fabric's lossless class at both ends (NCCL_IB_TC, UCX_IB_TRAFFIC_CLASS, perftest --tclass, "
      "cma_roce_tos; the value is DSCP x 4 + 2), and make the switches trust DSCP.")
CAUSE(kBadIcrc, "bad_icrc", kShown, "Packets carry a wrong ICRC, and the receiver drops them without a NAK.",
      "The resent packet, or its answer, has a wrong ICRC. The verdict names the mistake that gives that value, if "
      "there is one.",
      "If every packet of one sender is affected, fix its ICRC computation. If only some are, look for a device that "
      "rewrites headers or corrupts frames behind the Ethernet FCS check.")
CAUSE(kReordering, "reordering", kOfOneEpisode,
      "Packets arrive in another order than they left, which go-back-N treats as loss.",
      "A NAK asks for a PSN that then arrives without being resent, or two taps see different orders.",
      "Keep each QP on one path: turn off per-packet load balancing or adaptive routing, or enable out-of-order "
      "receive on both NICs.")
CAUSE(kDuplicatedPackets, "duplicated_packets", kShown, "A packet that left once arrives twice.",
      "A frame comes again with the same IPv4 identification, and is answered twice or comes late.",
      "Look for a forwarding loop, flooding, or a bond or LAG that sends on two members.")
CAUSE(kResentTooEarly, "resent_too_early", kShown,
      "Nothing is lost: the answer takes longer than the requester's timer allows.",
      "The original and its resends are all answered, or two taps see them all arrive.",
      "Find what delays the packets: PFC pauses, a deep queue, a long link or a slow responder. If the delay is normal "
      "there, raise the QP's timeout or, with adaptive retransmission, the NIC's shortest timer.")
CAUSE(kPacketAltered, "packet_altered", kBetweenTaps, "A header field differs between two taps.",
      "The same packet has another PSN, key, address or length at the second tap.",
      "Find the device between those taps that changes the packet. If the ICRC is still right, it recomputes it: a "
      "NIC, an FPGA or a gateway, not a cable.")
CAUSE(kPauseStorm, "pause_storm", kShown, "A port keeps a priority paused for a long time.",
      "One priority stays paused for 100 ms or more.",
      "Find the receiver that does not drain, at the start of the chain of pauses, and enable the PFC watchdog on the "
      "switches and the NIC's pause storm prevention.")

// What an end did wrong.
CAUSE(kMtuMismatch, "mtu_mismatch", kShown, "The two QPs have different path MTUs.",
      "The first packet of a new size draws NAK 0x61, or requests and READ responses are cut to different sizes.",
      "Give both QPs the same path_mtu, the smaller of the two ports' active MTUs (ibv_devinfo shows them; perftest "
      "-m, UCX_IB_PATH_MTU).")
CAUSE(kMisalignedAtomic, "misaligned_atomic", kDecisive, "An atomic's address is not a multiple of 8.",
      "The atomic draws NAK 0x61.", "Align the remote word to 8 bytes.")
CAUSE(kStartPsnMismatch, "start_psn_mismatch", kDecisive, "The two ends disagree about the first PSN.",
      "The first requests draw a NAK or an ACK for a PSN that was never sent, with MSN 0.",
      "Make each side's sq_psn equal the other's rq_psn: check the values exchanged at set-up, and that neither end "
      "kept a PSN from an earlier connection.")
CAUSE(kPsnReused, "psn_reused", kDecisive, "The requester uses a PSN of a READ's responses for its next request.",
      "A request takes a PSN inside the previous READ's responses. Unequal MTUs look the same.",
      "A READ takes one PSN for each response packet. Make the requester advance its PSN by ceil(length / MTU), and "
      "check that both QPs have the same path_mtu.")
CAUSE(kReceiveTooSmall, "receive_too_small", kShown, "A SEND draws NAK 0x61.",
      "The SEND is refused as an invalid request, and nothing points to unequal MTUs.",
      "Look for IBV_WC_LOC_LEN_ERR at the responder and post larger receives. Otherwise compare the two QPs' path_mtu.")
CAUSE(kBadReceiveBuffer, "bad_receive_buffer", kShown,
      "A SEND draws NAK 0x63: its receive is too small, or has a bad lkey or address.",
      "The SEND is refused with a remote operational error.",
      "Read the responder's own completion (IBV_WC_LOC_LEN_ERR or IBV_WC_LOC_PROT_ERR), and check the size and lkey of "
      "the receives that it posts.")
CAUSE(kResponderMemoryFault, "responder_memory_fault", kShown,
      "A READ, WRITE or atomic draws NAK 0x63: the responder's NIC cannot reach the memory.",
      "The request is refused with a remote operational error.",
      "Read the responder's kernel log. For GPU memory, retry with host memory (NCCL_NET_GDR_LEVEL=0), then check ACS, "
      "the IOMMU and the peer-memory or DMA-BUF driver.")
CAUSE(kPageFault, "page_fault", kShown,
      "A READ, an atomic or a plain WRITE draws RNR NAKs: the responder's NIC waits for a page.",
      "RNR NAKs answer a request that takes no receive.",
      "The responder's region uses on-demand paging. Prefetch its pages (ibv_advise_mr) or register it without "
      "IBV_ACCESS_ON_DEMAND, and set rnr_retry to 7.")
CAUSE(kConnectionRejected, "connection_rejected", kShown, "A CM connection request draws a reject.",
      "A CM REJ gives the reason.", "Read the server's log for why it rejected the connection.")
CAUSE(kConnectionUnanswered, "connection_unanswered", kHint, "A CM connection request gets no reply.",
      "The REQ is repeated, or the client gives up.",
      "Check the route and the GID in both directions, and that the RDMA CM is loaded on the server.")

// What speaks for one of S5 to S8, which all draw NAK 0x62.
CAUSE(kRkeyNeverAccepted, "rkey_never_accepted", kHint, "The refused key was never seen to work.",
      "No request with this key was acknowledged. A key that is one bit from a working one points to S8.",
      "Compare the key that was sent with the one that the responder registered. Give the memory regions in a context "
      "file to decide.")
CAUSE(kRkeyNotRegistered, "rkey_not_registered", kHint, "The responder has no region with the refused key.",
      "The context file lists its regions, and none has this key.",
      "Check how the key is exchanged, and that the region is still registered.")
CAUSE(kRkeyInvalidated, "rkey_invalidated", kHint, "The refused key had been revoked.",
      "An earlier SEND with invalidate names it.",
      "Do not use a key after asking for its invalidation; wait for the peer to send a new one.")
CAUSE(kRkeyStoppedWorking, "rkey_stopped_working", kHint, "A key that had worked is refused.",
      "The same key, operation and range were acknowledged earlier.",
      "Check whether the responder deregistered the region while requests were under way.")
CAUSE(kRkeyWorksOnOtherQp, "rkey_works_on_other_qp", kHint, "The refused key works on another QP of the responder.",
      "Only that QP gets requests with this key acknowledged.",
      "Check that the QP and the region are in the same protection domain. Give the memory regions in a context file "
      "to decide.")
CAUSE(kOperationNeverAllowed, "operation_never_allowed", kHint,
      "The key works for other operations than the refused one.",
      "This key was acknowledged on this QP, but never for this operation.",
      "Check the region's access flags. Give the memory regions in a context file to decide.")
CAUSE(
    kRangeBeyondAccepted, "range_beyond_accepted", kHint,
    "The refused request reaches beyond the addresses that worked.",
    "The same key and operation were acknowledged for other addresses.",
    "Compare the request's address and length with the region's. Give the memory regions in a context file to decide.")
CAUSE(kLengthContradictsPayload, "length_contradicts_payload", kHint,
      "A WRITE's packets do not add up to the length in its header.",
      "The WRITE is refused, and its payload differs from its DMA length.",
      "Find what writes the RETH's DMA length: the sender's NIC or software, or a device in the path that recomputes "
      "the ICRC.")

// What a log adds.
CAUSE(kLocalError, "local_error", kHint, "A work request failed inside its own host, and the network is not involved.",
      "The log has a local status, such as IBV_WC_LOC_PROT_ERR.",
      "Check the lkey, address and length of the program's own buffers.")
CAUSE(kLoggedFailure, "logged_failure", kHint, "The log has a failure that fits none of the nine scenarios.",
      "The error belongs to a captured connection, whose packets do not show it.",
      "Look up the status with rocescope explain.")
CAUSE(kLoggedSetupFailure, "logged_setup_failure", kNote, "The log says that a connection could not be set up.", "",
      "Check the GID index, the port and the route.")
CAUSE(kLoggedError, "logged_error", kNote, "The log has a further error for this connection.", "",
      "Follow the verdict first: later errors are often its consequence.")
CAUSE(kLoggedFlushes, "logged_flushes", kNote,
      "The log has flushed work requests, which follow an error or the closing of a QP.", "",
      "Look for the error before them.")
CAUSE(kLogCandidate, "log_candidate", kNote, "A logged error may be this connection's.", "",
      "Have the program log its QP number.")
CAUSE(kLogErrorAmbiguous, "log_error_ambiguous", kNote, "A logged error fits several connections.", "",
      "Have the program log its QP number.")
CAUSE(kLogErrorUnmatched, "log_error_unmatched", kNote, "A logged error fits no captured connection.", "",
      "Check that the log and the capture are from the same run.")
CAUSE(kLogContradictsWire, "log_contradicts_wire", kNote, "The log and the packets tell different stories.", "",
      "Check that the log and the capture are from the same run.")
CAUSE(kLogWithoutErrors, "log_without_errors", kNote, "No RDMA error was recognised in the log.", "",
      "Check that the log holds the job's standard error.")
CAUSE(kTroubleOnWire, "trouble_on_wire", kNote, "The packets show other trouble than the failure that the log has.", "",
      "Follow the verdict first.")

// What the traffic shows beside any verdict.
CAUSE(kSharedFailure, "shared_failure", kNote, "Several connections of a host or link fail alike, with no named cause.",
      "", "Follow the verdict of the worst one.")
CAUSE(kCongestionSignals, "congestion_signals", kNote, "The capture holds CE marks or CNPs.", "",
      "If the job is slow, look for the queue that fills.")
CAUSE(kMarksWithoutCnp, "marks_without_cnp", kNote,
      "CE marks drew no CNP within 1 ms, so no sender was told to slow down.", "",
      "Enable the receiver's notification point for this priority.")
CAUSE(kPauses, "pauses", kNote, "A port sent pause frames.", "",
      "If the job is slow, find the receiver that does not drain.")
CAUSE(kDscpRemarked, "dscp_remarked", kNote, "Packets have another DSCP at the second tap.", "",
      "Make the switch trust DSCP on that port.")
CAUSE(kPacketsSprayed, "packets_sprayed", kNote, "Packets came after later ones and drew no NAK.", "", "")
CAUSE(kSelectiveRepeat, "selective_repeat", kNote, "The requester resent only the missing packet.", "", "")
CAUSE(kReadDepthAboveLimit, "read_depth_above_limit", kNote,
      "More READs or atomics were outstanding than the responder's max_dest_rd_atomic.", "",
      "Lower the requester's max_rd_atomic.")
CAUSE(kReservedSyndrome, "reserved_syndrome", kNote, "The responder sent a reserved AETH syndrome.", "",
      "Correct the responder's AETH encoding.")
CAUSE(kUcGap, "uc_gap", kNote, "PSNs are missing on a UC connection, which has no ACKs to tell who lost them.", "",
      "Capture at both ends and use --taps.")

// What limits this capture or its inputs.
CAUSE(kCaptureMissedPackets, "capture_missed_packets", kNote,
      "The capture lacks packets that the network did not lose.", "", "Use a short snap length and a larger buffer.")
CAUSE(kCaptureOutOfOrder, "capture_out_of_order", kNote,
      "The file does not hold its frames in the order in which they passed the tap.", "", "")
CAUSE(kMirrorDuplicates, "mirror_duplicates", kNote, "The capture holds most frames more than once.", "", "")
CAUSE(kHeadersRewritten, "headers_rewritten", kNote,
      "ICRCs are wrong in the capture, and the peer accepted those packets.", "", "")
CAUSE(kSyndromesHidden, "syndromes_hidden", kNote, "The snap length hides whether an answer is an ACK or a NAK.", "",
      "Capture again with the snap length that the report gives.")
CAUSE(kSnapLengthTooShort, "snap_length_too_short", kNote, "The snap length ends inside the transport header.", "",
      "Capture again with the snap length that the report gives.")
CAUSE(kDirectionsUnpaired, "directions_unpaired", kNote, "Nothing tells which responses belong to which requests.", "",
      "Name each QP's peer in a context file, or capture the CM exchange too.")
CAUSE(kNoRdma, "no_rdma", kNote, "The capture holds no RoCE or InfiniBand traffic.", "",
      "Capture on a mirror port or on the RDMA device.")
CAUSE(kMalformedPackets, "malformed_packets", kNote,
      "Packets addressed as RDMA had an impossible length or header version.", "",
      "Look at their sender with rocescope check.")
CAUSE(kOpcodesNotFollowed, "opcodes_not_followed", kNote,
      "Packets with vendor, reserved or RD opcodes were only counted.", "", "")
CAUSE(kIwarp, "iwarp", kNote, "The capture holds iWARP, which is not followed.", "", "Use Wireshark's TCP analysis.")
CAUSE(kMrc, "mrc", kNote, "The capture holds Multipath RC, which is not followed.", "",
      "Read the NIC's counters and the job's log.")
CAUSE(kUltraEthernet, "ultra_ethernet", kNote, "The capture holds Ultra Ethernet, which is not followed.", "", "")
CAUSE(kSflow, "sflow", kNote, "The capture holds sFlow samples, which are not opened.", "",
      "Mirror the port without sampling.")
CAUSE(kContextUnused, "context_unused", kNote, "The context file names no QP or host of this capture.", "",
      "Check its addresses and QP numbers.")
CAUSE(kContextContradicted, "context_contradicted", kNote, "The context file pairs a QP that gets no packet.", "",
      "Check the file's peers.")
CAUSE(kJoinedFiles, "joined_files", kNote, "Rotated files were read as one capture.", "", "")
CAUSE(kSeriesBroken, "series_broken", kNote, "A rotated series has a hole, so the files after it are judged apart.", "",
      "Look for the missing or damaged file.")
CAUSE(kConnectionsRetired, "connections_retired", kNote,
      "A live capture let go of idle connections, and only counts them.", "", "")
CAUSE(kTooManyConnections, "too_many_connections", kNote, "The capture has more connections than can be followed.", "",
      "Split the capture by host.")
