# Injected: random loss.
profile: rdma-ip
seed: 34612
hosts:
  - {address: "192.0.2.1", rate: 75G}
  - {address: "192.0.2.2", rate: 100G}
links:
  - {to: requester, delay: 2356ns}
  - {to: responder, delay: 1741ns}
memory_regions:
  - {rkey: 0x1234, length: 16777216}
connections:
  - {service: xrc, qpn: 0x104, sq_psn: 5880659, mtu: 256, vlan: 100, timeout: 12, retry_cnt: 6, rnr_retry: 4,
     min_rnr_timer: 8, max_rd_atomic: 3, max_dest_rd_atomic: 16, responder: {qpn: 0x92f},
     receives: [{count: 2}], work: [
       {op: send, length: 639, offset: 65536},
       {op: write, length: 988, offset: 131072},
       {op: read, length: 441, offset: 196608, at: 16us},
       {op: write, length: 1191, offset: 262144, at: 20us},
       {op: send, length: 231, offset: 327680, at: 20us},
       {op: fetch_add, length: 8, offset: 393216, add: 3, at: 46us},
       {op: write, length: 1084, offset: 458752, at: 46us},
       {op: read, length: 1042, offset: 524288, at: 46us}]}
  - {service: xrc, qpn: 0x167, sq_psn: 16777206, mtu: 256, vlan: 0, timeout: 13, retry_cnt: 3, rnr_retry: 6,
     min_rnr_timer: 14, max_rd_atomic: 1, max_dest_rd_atomic: 16, responder: {qpn: 0x97f},
     receives: [{count: 3}], work: [
       {op: write, length: 1006, offset: 1114112, srq: 1},
       {op: fetch_add, length: 8, offset: 1179648, add: 3, srq: 1},
       {op: send, length: 760, offset: 1245184, srq: 1},
       {op: write, length: 843, offset: 1310720, srq: 1, at: 18us},
       {op: send, length: 432, offset: 1376256, srq: 1, at: 25us},
       {op: write, length: 842, offset: 1441792, srq: 1, at: 25us},
       {op: write, length: 711, offset: 1507328, srq: 1, at: 25us},
       {op: read, length: 1229, offset: 1572864, srq: 1, at: 25us},
       {op: fetch_add, length: 8, offset: 1638400, add: 3, srq: 1, at: 25us},
       {op: write, length: 955, offset: 1703936, immediate: 9, srq: 1, at: 25us},
       {op: fetch_add, length: 8, offset: 1769472, add: 3, srq: 1, at: 25us}]}
faults:
  - {action: drop, rate: 0.07}
