queue_pairs:
  - {host: "192.0.2.1", qpn: 0x11, peer: {host: "192.0.2.2", qpn: 0x12}, mtu: 1024, timeout: 14, retry_cnt: 6, rnr_retry: 6, min_rnr_timer: 12, max_rd_atomic: 16, max_dest_rd_atomic: 16, pd: 1, sq_psn: 1000, rq_psn: 0, access: [remote_write, remote_read, remote_atomic]}
  - {host: "192.0.2.2", qpn: 0x12, peer: {host: "192.0.2.1", qpn: 0x11}, mtu: 1024, timeout: 14, retry_cnt: 6, rnr_retry: 6, min_rnr_timer: 12, max_rd_atomic: 16, max_dest_rd_atomic: 16, pd: 1, sq_psn: 0, rq_psn: 1000, access: [remote_write, remote_read, remote_atomic]}
memory_regions:
  - {host: "192.0.2.2", rkey: 0x1234, address: 0x7f0000000000, length: 65536, pd: 1, access: [local_write, remote_write, remote_read, remote_atomic]}
