name: my-core
base: rdma-ip
queue_pair: {mtu: 2048, max_dest_rd_atomic: 32, timeout: 10}
pkey: 0x8001
mig_req: [true, false]
reserved_bits_zero: false
ack_request_interval: 8
retry_7_is_unlimited: true
adaptive_retransmission: true
timeout_floor: 9
timer_tolerance_percent: 5
selective_repeat: true
read_gap_is_implied_nak: false
trusts_any_ack: true
bad_lkey_status: LOC_QP_OP_ERR
coalesces_acks: false
acks_every_duplicate: true
duplicate_acks_ignore_reads: true
advertises_credits: false
msn_counts_writes: false
sequence_nak_after_rnr: true
resumed_read_starts_with_first: false
enforces_read_limit: false
duplicates_count_against_read_limit: false
checks_send_size: false
read_limit_nak: 0x61
qp_access_nak: 0x62
send_too_long_nak: [0x63, 0x61]
window_types: 1
congestion_control: rttcc
logs_ibv_prefix: true
