# Injected: random loss.
profile: connectx
seed: 43322
hosts:
  - {address: "2001:db8::1", rate: 75G}
  - {address: "2001:db8::2", rate: 50G}
links:
  - {to: requester, delay: 3014ns}
  - {to: responder, delay: 1560ns}
memory_regions:
  - {rkey: 0x1234, length: 16777216}
connections:
  - {service: rc, qpn: 0x101, sq_psn: 15909441, mtu: 256, vlan: 100, timeout: 17, retry_cnt: 3, rnr_retry: 2,
     min_rnr_timer: 11, max_rd_atomic: 6, max_dest_rd_atomic: 16, responder: {qpn: 0x916},
     receives: [{count: 4}], work: [
       {op: send, length: 565, offset: 65536},
       {op: write, length: 674, offset: 131072, immediate: 1, at: 4us},
       {op: read, length: 998, offset: 196608, at: 4us},
       {op: write, length: 719, offset: 262144, at: 15us},
       {op: write, length: 1025, offset: 327680, at: 43us},
       {op: fetch_add, length: 8, offset: 393216, add: 3, at: 70us},
       {op: write, length: 832, offset: 458752, immediate: 6, at: 82us},
       {op: read, length: 982, offset: 524288, at: 82us},
       {op: fetch_add, length: 8, offset: 589824, add: 3, at: 86us},
       {op: write, length: 465, offset: 655360, immediate: 9, at: 86us},
       {op: write, length: 249, offset: 720896, at: 86us}]}
faults:
  - {action: drop, rate: 0.05}
