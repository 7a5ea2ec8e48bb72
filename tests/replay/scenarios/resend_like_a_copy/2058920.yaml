# Injected: random loss.
profile: generic
seed: 2058920
hosts:
  - {address: "2001:db8::1", rate: 125G}
  - {address: "2001:db8::2", rate: 50G}
links:
  - {to: requester, delay: 1308ns}
  - {to: responder, delay: 322ns}
memory_regions:
  - {rkey: 0x1234, length: 16777216}
connections:
  - {service: rc, qpn: 0x135, sq_psn: 6590773, mtu: 1024, vlan: 0, timeout: 12, retry_cnt: 4, rnr_retry: 6,
     min_rnr_timer: 8, max_rd_atomic: 3, max_dest_rd_atomic: 16, responder: {qpn: 0x918},
     receives: [{count: 4}], work: [
       {op: write, length: 2369, offset: 65536},
       {op: read, length: 2499, offset: 131072},
       {op: read, length: 4165, offset: 196608},
       {op: send, length: 779, offset: 262144, at: 8us},
       {op: write, length: 3794, offset: 327680, immediate: 4, at: 8us},
       {op: write, length: 3778, offset: 393216, at: 8us},
       {op: write, length: 4445, offset: 458752, immediate: 6, at: 8us},
       {op: send, length: 2213, offset: 524288, at: 31us},
       {op: read, length: 1337, offset: 589824, at: 31us}]}
  - {service: rc, qpn: 0x14d, sq_psn: 2476098, mtu: 512, vlan: 0, timeout: 10, retry_cnt: 4, rnr_retry: 4,
     min_rnr_timer: 9, max_rd_atomic: 1, max_dest_rd_atomic: 16, responder: {qpn: 0x974},
     receives: [{count: 3}], work: [
       {op: write, length: 1738, offset: 1114112},
       {op: send, length: 69, offset: 1179648},
       {op: write, length: 2092, offset: 1245184, immediate: 2},
       {op: send, length: 1927, offset: 1310720},
       {op: fetch_add, length: 8, offset: 1376256, add: 3},
       {op: write, length: 680, offset: 1441792, at: 19us},
       {op: write, length: 73, offset: 1507328, at: 19us},
       {op: read, length: 1319, offset: 1572864, at: 19us},
       {op: write, length: 1258, offset: 1638400, at: 19us}]}
  - {service: rc, qpn: 0x1b9, sq_psn: 8046706, mtu: 4096, vlan: 0, timeout: 18, retry_cnt: 3, rnr_retry: 4,
     min_rnr_timer: 20, max_rd_atomic: 5, max_dest_rd_atomic: 16, responder: {qpn: 0x98c},
     receives: [{count: 4}], work: [
       {op: write, length: 14082, offset: 2162688},
       {op: write, length: 13223, offset: 2228224, immediate: 1, at: 6us},
       {op: write, length: 4046, offset: 2293760, immediate: 2, at: 6us},
       {op: read, length: 14426, offset: 2359296, at: 11us},
       {op: send, length: 1290, offset: 2424832, immediate: 4, at: 11us},
       {op: send, length: 8653, offset: 2490368, at: 11us},
       {op: fetch_add, length: 8, offset: 2555904, add: 3, at: 11us},
       {op: fetch_add, length: 8, offset: 2621440, add: 3, at: 11us}]}
faults:
  - {action: drop, rate: 0.08}
