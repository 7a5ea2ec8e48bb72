# Injected: every link fault at once.
profile: generic
seed: 2075535
hosts:
  - {address: "2001:db8::1", rate: 50G}
  - {address: "2001:db8::2", rate: 25G}
links:
  - {to: requester, delay: 2394ns}
  - {to: responder, delay: 3331ns}
memory_regions:
  - {rkey: 0x1234, length: 16777216}
connections:
  - {service: rc, qpn: 0x109, sq_psn: 4454382, mtu: 512, vlan: 0, timeout: 14, retry_cnt: 3, rnr_retry: 6,
     min_rnr_timer: 14, max_rd_atomic: 1, max_dest_rd_atomic: 16, responder: {qpn: 0x908},
     receives: [], work: [
       {op: write, length: 1151, offset: 65536, at: 7us},
       {op: write, length: 845, offset: 131072, at: 23us},
       {op: write, length: 1023, offset: 196608, at: 46us},
       {op: write, length: 1277, offset: 262144, at: 46us},
       {op: fetch_add, length: 8, offset: 327680, add: 3, at: 74us}]}
  - {service: rc, qpn: 0x143, sq_psn: 15435083, mtu: 1024, vlan: 0, timeout: 17, retry_cnt: 3, rnr_retry: 5,
     min_rnr_timer: 14, max_rd_atomic: 3, max_dest_rd_atomic: 16, responder: {qpn: 0x946},
     receives: [{count: 3}], work: [
       {op: read, length: 847, offset: 1114112},
       {op: send, length: 303, offset: 1179648, immediate: 1, at: 11us},
       {op: read, length: 911, offset: 1245184, at: 39us},
       {op: read, length: 2479, offset: 1310720, at: 46us},
       {op: send, length: 3602, offset: 1376256, at: 46us},
       {op: write, length: 904, offset: 1441792, immediate: 5, at: 46us}]}
  - {service: rc, qpn: 0x19e, sq_psn: 1504950, mtu: 512, vlan: 0, timeout: 10, retry_cnt: 6, rnr_retry: 3,
     min_rnr_timer: 1, max_rd_atomic: 3, max_dest_rd_atomic: 16, responder: {qpn: 0x99d},
     receives: [{count: 3}], work: [
       {op: send, length: 1394, offset: 2162688},
       {op: send, length: 1927, offset: 2228224, immediate: 1},
       {op: send, length: 2186, offset: 2293760, at: 1us},
       {op: write, length: 903, offset: 2359296, at: 1us},
       {op: read, length: 1452, offset: 2424832, at: 1us}]}
faults:
  - {action: drop, rate: 0.03}
  - {action: duplicate, rate: 0.03, delay: 5000ns}
  - {action: reorder, rate: 0.03, delay: 0ns}
  - {action: corrupt, rate: 0.03}
