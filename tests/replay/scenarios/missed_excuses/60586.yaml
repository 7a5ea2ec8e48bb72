# Injected: random loss.
profile: generic
seed: 60586
hosts:
  - {address: "2001:db8::1", rate: 200G}
  - {address: "2001:db8::2", rate: 50G}
links:
  - {to: requester, delay: 4466ns}
  - {to: responder, delay: 4099ns}
memory_regions:
  - {rkey: 0x1234, length: 16777216}
connections:
  - {service: rc, qpn: 0x122, sq_psn: 10598970, mtu: 1024, vlan: 0, timeout: 14, retry_cnt: 5, rnr_retry: 6,
     min_rnr_timer: 1, max_rd_atomic: 4, max_dest_rd_atomic: 16, responder: {qpn: 0x920},
     receives: [{count: 2}], work: [
       {op: read, length: 2950, offset: 65536},
       {op: fetch_add, length: 8, offset: 131072, add: 3},
       {op: write, length: 2193, offset: 196608},
       {op: write, length: 3126, offset: 262144, at: 27us},
       {op: write, length: 2473, offset: 327680, at: 27us},
       {op: send, length: 1515, offset: 393216, at: 27us},
       {op: write, length: 4641, offset: 458752, at: 27us},
       {op: write, length: 4347, offset: 524288, immediate: 7, at: 27us}]}
faults:
  - {action: drop, rate: 0.14}
