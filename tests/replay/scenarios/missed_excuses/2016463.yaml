# Injected: every link fault at once.
profile: connectx
seed: 2016463
hosts:
  - {address: "192.0.2.1", rate: 25G}
  - {address: "192.0.2.2", rate: 125G}
links:
  - {to: requester, delay: 4937ns}
  - {to: responder, delay: 3642ns}
memory_regions:
  - {rkey: 0x1234, length: 16777216}
connections:
  - {service: rc, qpn: 0x116, sq_psn: 15590595, mtu: 512, vlan: 100, timeout: 12, retry_cnt: 3, rnr_retry: 3,
     min_rnr_timer: 12, max_rd_atomic: 6, max_dest_rd_atomic: 16, responder: {qpn: 0x935},
     receives: [{count: 3}], work: [
       {op: read, length: 2318, offset: 65536, at: 1us},
       {op: write, length: 2314, offset: 131072, immediate: 1, at: 1us},
       {op: write, length: 392, offset: 196608, at: 8us},
       {op: write, length: 1711, offset: 262144, at: 8us},
       {op: write, length: 1917, offset: 327680, at: 11us},
       {op: write, length: 811, offset: 393216, at: 17us},
       {op: send, length: 803, offset: 458752, at: 17us},
       {op: send, length: 314, offset: 524288, at: 17us}]}
  - {service: rc, qpn: 0x140, sq_psn: 12339068, mtu: 4096, vlan: 100, timeout: 17, retry_cnt: 3, rnr_retry: 3,
     min_rnr_timer: 3, max_rd_atomic: 6, max_dest_rd_atomic: 16, responder: {qpn: 0x947},
     receives: [{count: 2}], work: [
       {op: fetch_add, length: 8, offset: 1114112, add: 3},
       {op: send, length: 2009, offset: 1179648},
       {op: read, length: 15289, offset: 1245184},
       {op: read, length: 11165, offset: 1310720},
       {op: send, length: 17814, offset: 1376256}]}
  - {service: rc, qpn: 0x1b9, sq_psn: 15086137, mtu: 2048, vlan: 100, timeout: 18, retry_cnt: 4, rnr_retry: 5,
     min_rnr_timer: 11, max_rd_atomic: 4, max_dest_rd_atomic: 16, responder: {qpn: 0x99b},
     receives: [{count: 1}], work: [
       {op: fetch_add, length: 8, offset: 2162688, add: 3},
       {op: write, length: 10046, offset: 2228224, at: 9us},
       {op: read, length: 6241, offset: 2293760, at: 33us},
       {op: write, length: 7525, offset: 2359296, immediate: 3, at: 33us},
       {op: fetch_add, length: 8, offset: 2424832, add: 3, at: 43us},
       {op: read, length: 5208, offset: 2490368, at: 43us}]}
faults:
  - {action: drop, rate: 0.03}
  - {action: duplicate, rate: 0.03, delay: 2000ns}
  - {action: reorder, rate: 0.03, delay: 4000ns}
  - {action: corrupt, rate: 0.03, delay: 3000ns}
