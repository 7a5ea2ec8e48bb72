# Injected: every link fault at once.
profile: softroce
seed: 2091629
hosts:
  - {address: "2001:db8::1", rate: 125G}
  - {address: "2001:db8::2", rate: 125G}
links:
  - {to: requester, delay: 4516ns}
  - {to: responder, delay: 1706ns}
memory_regions:
  - {rkey: 0x1234, length: 16777216}
connections:
  - {service: rc, qpn: 0x12d, sq_psn: 7102611, mtu: 1024, vlan: 100, timeout: 15, retry_cnt: 5, rnr_retry: 4,
     min_rnr_timer: 17, max_rd_atomic: 6, max_dest_rd_atomic: 16, responder: {qpn: 0x931},
     receives: [{count: 5}], work: [
       {op: write, length: 3837, offset: 65536, immediate: 0},
       {op: send, length: 4432, offset: 131072},
       {op: fetch_add, length: 8, offset: 196608, add: 3},
       {op: send, length: 2418, offset: 262144},
       {op: send, length: 3463, offset: 327680},
       {op: send, length: 1195, offset: 393216},
       {op: fetch_add, length: 8, offset: 458752, add: 3}]}
  - {service: rc, qpn: 0x14d, sq_psn: 2730456, mtu: 512, vlan: 100, timeout: 18, retry_cnt: 6, rnr_retry: 2,
     min_rnr_timer: 12, max_rd_atomic: 2, max_dest_rd_atomic: 16, responder: {qpn: 0x966},
     receives: [{count: 4}], work: [
       {op: send, length: 372, offset: 1114112, immediate: 0},
       {op: fetch_add, length: 8, offset: 1179648, add: 3},
       {op: write, length: 908, offset: 1245184},
       {op: write, length: 2447, offset: 1310720},
       {op: write, length: 2444, offset: 1376256},
       {op: send, length: 771, offset: 1441792, at: 21us},
       {op: send, length: 1130, offset: 1507328, immediate: 6, at: 36us},
       {op: send, length: 2286, offset: 1572864, immediate: 7, at: 36us}]}
  - {service: rc, qpn: 0x1bb, sq_psn: 6941677, mtu: 512, vlan: 100, timeout: 18, retry_cnt: 3, rnr_retry: 6,
     min_rnr_timer: 3, max_rd_atomic: 4, max_dest_rd_atomic: 16, responder: {qpn: 0x9b4},
     receives: [{count: 4}], work: [
       {op: read, length: 1700, offset: 2162688},
       {op: read, length: 1912, offset: 2228224},
       {op: fetch_add, length: 8, offset: 2293760, add: 3, at: 2us},
       {op: fetch_add, length: 8, offset: 2359296, add: 3, at: 2us},
       {op: send, length: 1104, offset: 2424832, at: 2us},
       {op: fetch_add, length: 8, offset: 2490368, add: 3, at: 2us},
       {op: read, length: 680, offset: 2555904, at: 2us},
       {op: write, length: 369, offset: 2621440, immediate: 7, at: 2us},
       {op: send, length: 136, offset: 2686976, immediate: 8, at: 2us},
       {op: write, length: 1543, offset: 2752512, immediate: 9, at: 30us}]}
faults:
  - {action: drop, rate: 0.03}
  - {action: duplicate, rate: 0.03, delay: 5000ns}
  - {action: reorder, rate: 0.03, delay: 1000ns}
  - {action: corrupt, rate: 0.03, delay: 3000ns}
