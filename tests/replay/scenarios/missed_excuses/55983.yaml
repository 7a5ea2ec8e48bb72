# Injected: one request damaged.
profile: generic
seed: 55983
hosts:
  - {address: "2001:db8::1", rate: 125G}
  - {address: "2001:db8::2", rate: 25G}
links:
  - {to: requester, delay: 2965ns}
  - {to: responder, delay: 544ns}
memory_regions:
  - {rkey: 0x1234, length: 16777216}
connections:
  - {service: rc, qpn: 0x111, sq_psn: 9070061, mtu: 512, vlan: 100, timeout: 11, retry_cnt: 3, rnr_retry: 5,
     min_rnr_timer: 17, max_rd_atomic: 1, max_dest_rd_atomic: 16, responder: {qpn: 0x908},
     receives: [{count: 2}], work: [
       {op: send, length: 1461, offset: 65536, immediate: 0},
       {op: send, length: 894, offset: 131072},
       {op: read, length: 1166, offset: 196608},
       {op: read, length: 1872, offset: 262144},
       {op: read, length: 31, offset: 327680, at: 9us},
       {op: read, length: 1092, offset: 393216, at: 19us},
       {op: write, length: 482, offset: 458752, at: 19us},
       {op: write, length: 2200, offset: 524288, at: 19us},
       {op: write, length: 1234, offset: 589824, at: 19us},
       {op: read, length: 1033, offset: 655360, at: 19us}]}
faults:
  - {action: corrupt, packets: requests, dest_qpn: 0x908, after: 1, count: 1}
