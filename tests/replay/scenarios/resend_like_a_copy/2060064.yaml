# Injected: random loss.
profile: softroce
seed: 2060064
hosts:
  - {address: "2001:db8::1", rate: 50G}
  - {address: "2001:db8::2", rate: 200G}
links:
  - {to: requester, delay: 1493ns}
  - {to: responder, delay: 4222ns}
memory_regions:
  - {rkey: 0x1234, length: 16777216}
connections:
  - {service: rc, qpn: 0x12d, sq_psn: 9088800, mtu: 1024, vlan: 0, timeout: 12, retry_cnt: 5, rnr_retry: 3,
     min_rnr_timer: 5, max_rd_atomic: 2, max_dest_rd_atomic: 16, responder: {qpn: 0x900},
     receives: [{count: 3}], work: [
       {op: fetch_add, length: 8, offset: 65536, add: 3},
       {op: write, length: 92, offset: 131072},
       {op: send, length: 2115, offset: 196608, immediate: 2},
       {op: read, length: 4271, offset: 262144},
       {op: fetch_add, length: 8, offset: 327680, add: 3},
       {op: write, length: 182, offset: 393216},
       {op: send, length: 324, offset: 458752},
       {op: fetch_add, length: 8, offset: 524288, add: 3},
       {op: send, length: 166, offset: 589824, at: 25us},
       {op: read, length: 2772, offset: 655360, at: 25us},
       {op: write, length: 1439, offset: 720896, at: 25us}]}
  - {service: rc, qpn: 0x167, sq_psn: 16777209, mtu: 1024, vlan: 0, timeout: 15, retry_cnt: 5, rnr_retry: 6,
     min_rnr_timer: 18, max_rd_atomic: 3, max_dest_rd_atomic: 16, responder: {qpn: 0x967},
     receives: [{count: 2}], work: [
       {op: fetch_add, length: 8, offset: 1114112, add: 3, at: 3us},
       {op: fetch_add, length: 8, offset: 1179648, add: 3, at: 3us},
       {op: write, length: 264, offset: 1245184, at: 3us},
       {op: send, length: 2674, offset: 1310720, at: 3us},
       {op: fetch_add, length: 8, offset: 1376256, add: 3, at: 3us},
       {op: fetch_add, length: 8, offset: 1441792, add: 3, at: 13us},
       {op: send, length: 2263, offset: 1507328, at: 13us}]}
faults:
  - {action: drop, rate: 0.02}
