# Injected: random loss.
profile: connectx
seed: 2086610
hosts:
  - {address: "2001:db8::1", rate: 50G}
  - {address: "2001:db8::2", rate: 75G}
links:
  - {to: requester, delay: 4681ns}
  - {to: responder, delay: 3749ns}
memory_regions:
  - {rkey: 0x1234, length: 16777216}
connections:
  - {service: rc, qpn: 0x136, sq_psn: 9984060, mtu: 512, vlan: 100, timeout: 18, retry_cnt: 5, rnr_retry: 5,
     min_rnr_timer: 16, max_rd_atomic: 6, max_dest_rd_atomic: 16, responder: {qpn: 0x905},
     receives: [{count: 3}], work: [
       {op: send, length: 413, offset: 65536},
       {op: write, length: 1765, offset: 131072},
       {op: write, length: 258, offset: 196608},
       {op: send, length: 1715, offset: 262144},
       {op: fetch_add, length: 8, offset: 327680, add: 3},
       {op: write, length: 1020, offset: 393216, immediate: 5},
       {op: fetch_add, length: 8, offset: 458752, add: 3},
       {op: read, length: 203, offset: 524288, at: 18us},
       {op: fetch_add, length: 8, offset: 589824, add: 3, at: 18us},
       {op: read, length: 2559, offset: 655360, at: 18us},
       {op: read, length: 1975, offset: 720896, at: 18us}]}
  - {service: rc, qpn: 0x152, sq_psn: 8425452, mtu: 256, vlan: 0, timeout: 18, retry_cnt: 5, rnr_retry: 2,
     min_rnr_timer: 19, max_rd_atomic: 1, max_dest_rd_atomic: 16, responder: {qpn: 0x97f},
     receives: [{count: 1}], work: [
       {op: write, length: 920, offset: 1114112},
       {op: read, length: 97, offset: 1179648},
       {op: read, length: 1070, offset: 1245184, at: 25us},
       {op: write, length: 811, offset: 1310720, at: 25us},
       {op: read, length: 834, offset: 1376256, at: 25us},
       {op: fetch_add, length: 8, offset: 1441792, add: 3, at: 25us},
       {op: send, length: 89, offset: 1507328, at: 41us}]}
faults:
  - {action: drop, rate: 0.08}
