# Injected: random loss.
profile: rdma-ip
seed: 13578
hosts:
  - {address: "192.0.2.1", rate: 150G}
  - {address: "192.0.2.2", rate: 50G}
links:
  - {to: requester, delay: 3136ns}
  - {to: responder, delay: 297ns}
memory_regions:
  - {rkey: 0x1234, length: 16777216}
connections:
  - {service: rc, qpn: 0x116, sq_psn: 8704085, mtu: 2048, vlan: 0, timeout: 10, retry_cnt: 5, rnr_retry: 6,
     min_rnr_timer: 2, max_rd_atomic: 4, max_dest_rd_atomic: 16, responder: {qpn: 0x931},
     receives: [{count: 3}], work: [
       {op: fetch_add, length: 8, offset: 65536, add: 3},
       {op: fetch_add, length: 8, offset: 131072, add: 3},
       {op: send, length: 2273, offset: 196608},
       {op: write, length: 2246, offset: 262144, immediate: 3},
       {op: send, length: 656, offset: 327680, immediate: 4},
       {op: read, length: 3542, offset: 393216, at: 27us},
       {op: write, length: 1139, offset: 458752, at: 27us}]}
  - {service: xrc, qpn: 0x154, sq_psn: 7443973, mtu: 256, vlan: 100, timeout: 14, retry_cnt: 5, rnr_retry: 3,
     min_rnr_timer: 4, max_rd_atomic: 5, max_dest_rd_atomic: 16, responder: {qpn: 0x974},
     receives: [{count: 4}], work: [
       {op: write, length: 83, offset: 1114112, srq: 1},
       {op: read, length: 814, offset: 1179648, srq: 1, at: 16us},
       {op: send, length: 789, offset: 1245184, immediate: 2, srq: 1, at: 22us},
       {op: read, length: 613, offset: 1310720, srq: 1, at: 25us},
       {op: fetch_add, length: 8, offset: 1376256, add: 3, srq: 1, at: 25us},
       {op: send, length: 275, offset: 1441792, srq: 1, at: 25us},
       {op: send, length: 306, offset: 1507328, srq: 1, at: 30us},
       {op: write, length: 311, offset: 1572864, srq: 1, at: 37us},
       {op: send, length: 84, offset: 1638400, immediate: 8, srq: 1, at: 37us}]}
  - {service: rc, qpn: 0x1b2, sq_psn: 1580684, mtu: 4096, vlan: 100, timeout: 15, retry_cnt: 5, rnr_retry: 2,
     min_rnr_timer: 14, max_rd_atomic: 5, max_dest_rd_atomic: 16, responder: {qpn: 0x99f},
     receives: [], work: [
       {op: write, length: 1707, offset: 2162688},
       {op: fetch_add, length: 8, offset: 2228224, add: 3},
       {op: read, length: 6541, offset: 2293760, at: 1us},
       {op: read, length: 2112, offset: 2359296, at: 4us},
       {op: fetch_add, length: 8, offset: 2424832, add: 3, at: 4us},
       {op: fetch_add, length: 8, offset: 2490368, add: 3, at: 29us}]}
faults:
  - {action: drop, rate: 0.08}
