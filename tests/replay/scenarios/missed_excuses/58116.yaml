# Injected: random loss.
profile: generic
seed: 58116
hosts:
  - {address: "192.0.2.1", rate: 150G}
  - {address: "192.0.2.2", rate: 25G}
links:
  - {to: requester, delay: 4626ns}
  - {to: responder, delay: 3321ns}
memory_regions:
  - {rkey: 0x1234, length: 16777216}
connections:
  - {service: rc, qpn: 0x133, sq_psn: 10796967, mtu: 1024, vlan: 0, timeout: 12, retry_cnt: 6, rnr_retry: 4,
     min_rnr_timer: 3, max_rd_atomic: 2, max_dest_rd_atomic: 16, responder: {qpn: 0x923},
     receives: [{count: 6}], work: [
       {op: send, length: 4352, offset: 65536},
       {op: send, length: 784, offset: 131072},
       {op: write, length: 1503, offset: 196608, immediate: 2},
       {op: read, length: 2631, offset: 262144, at: 14us},
       {op: read, length: 4814, offset: 327680, at: 14us},
       {op: read, length: 1512, offset: 393216, at: 14us},
       {op: send, length: 1544, offset: 458752, at: 14us},
       {op: read, length: 971, offset: 524288, at: 17us},
       {op: send, length: 52, offset: 589824, at: 17us},
       {op: send, length: 659, offset: 655360, at: 18us}]}
  - {service: rc, qpn: 0x15d, sq_psn: 16777213, mtu: 4096, vlan: 0, timeout: 17, retry_cnt: 6, rnr_retry: 5,
     min_rnr_timer: 15, max_rd_atomic: 5, max_dest_rd_atomic: 16, responder: {qpn: 0x97b},
     receives: [{count: 1}], work: [
       {op: write, length: 9767, offset: 1114112, at: 16us},
       {op: send, length: 5214, offset: 1179648, immediate: 1, at: 26us},
       {op: read, length: 11503, offset: 1245184, at: 40us},
       {op: write, length: 13881, offset: 1310720, at: 69us},
       {op: fetch_add, length: 8, offset: 1376256, add: 3, at: 69us},
       {op: fetch_add, length: 8, offset: 1441792, add: 3, at: 69us},
       {op: read, length: 12501, offset: 1507328, at: 69us},
       {op: write, length: 19581, offset: 1572864, at: 71us}]}
faults:
  - {action: drop, rate: 0.01}
