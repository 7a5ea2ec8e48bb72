# Injected: every link fault at once.
profile: softroce
seed: 38149
hosts:
  - {address: "192.0.2.1", rate: 125G}
  - {address: "192.0.2.2", rate: 100G}
links:
  - {to: requester, delay: 2232ns}
  - {to: responder, delay: 3979ns}
memory_regions:
  - {rkey: 0x1234, length: 16777216}
connections:
  - {service: xrc, qpn: 0x12b, sq_psn: 16777207, mtu: 4096, vlan: 100, timeout: 11, retry_cnt: 4, rnr_retry: 4,
     min_rnr_timer: 11, max_rd_atomic: 6, max_dest_rd_atomic: 16, responder: {qpn: 0x928},
     receives: [{count: 3}], work: [
       {op: send, length: 10475, offset: 65536},
       {op: write, length: 8887, offset: 131072},
       {op: send, length: 15429, offset: 196608},
       {op: write, length: 12420, offset: 262144},
       {op: write, length: 1269, offset: 327680},
       {op: read, length: 11260, offset: 393216},
       {op: read, length: 10785, offset: 458752},
       {op: read, length: 9813, offset: 524288},
       {op: write, length: 17737, offset: 589824, immediate: 8},
       {op: fetch_add, length: 8, offset: 655360, add: 3, at: 23us}]}
  - {service: rc, qpn: 0x16c, sq_psn: 6808597, mtu: 256, vlan: 0, timeout: 18, retry_cnt: 3, rnr_retry: 6,
     min_rnr_timer: 4, max_rd_atomic: 5, max_dest_rd_atomic: 16, responder: {qpn: 0x940},
     receives: [], work: [
       {op: read, length: 266, offset: 1114112},
       {op: read, length: 885, offset: 1179648, at: 9us},
       {op: write, length: 1234, offset: 1245184, at: 20us},
       {op: fetch_add, length: 8, offset: 1310720, add: 3, at: 20us},
       {op: fetch_add, length: 8, offset: 1376256, add: 3, at: 20us},
       {op: read, length: 557, offset: 1441792, at: 20us},
       {op: write, length: 516, offset: 1507328, at: 20us},
       {op: read, length: 788, offset: 1572864, at: 26us}]}
faults:
  - {action: drop, rate: 0.03}
  - {action: duplicate, rate: 0.03, delay: 6000ns}
  - {action: reorder, rate: 0.03, delay: 5000ns}
  - {action: corrupt, rate: 0.03, delay: 1000ns}
