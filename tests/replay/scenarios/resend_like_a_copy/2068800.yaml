# Injected: random loss.
profile: connectx
seed: 2068800
hosts:
  - {address: "2001:db8::1", rate: 75G}
  - {address: "2001:db8::2", rate: 150G}
links:
  - {to: requester, delay: 1805ns}
  - {to: responder, delay: 1538ns}
memory_regions:
  - {rkey: 0x1234, length: 16777216}
connections:
  - {service: rc, qpn: 0x113, sq_psn: 8304373, mtu: 256, vlan: 0, timeout: 15, retry_cnt: 3, rnr_retry: 6,
     min_rnr_timer: 19, max_rd_atomic: 6, max_dest_rd_atomic: 16, responder: {qpn: 0x93c},
     receives: [{count: 3}], work: [
       {op: write, length: 947, offset: 65536},
       {op: send, length: 325, offset: 131072},
       {op: read, length: 725, offset: 196608},
       {op: read, length: 200, offset: 262144},
       {op: send, length: 550, offset: 327680, immediate: 4, at: 27us},
       {op: write, length: 180, offset: 393216, at: 27us},
       {op: write, length: 721, offset: 458752, at: 47us},
       {op: send, length: 1030, offset: 524288, at: 47us}]}
  - {service: rc, qpn: 0x16f, sq_psn: 9958654, mtu: 1024, vlan: 100, timeout: 10, retry_cnt: 6, rnr_retry: 3,
     min_rnr_timer: 10, max_rd_atomic: 4, max_dest_rd_atomic: 16, responder: {qpn: 0x96d},
     receives: [{count: 3}], work: [
       {op: read, length: 2914, offset: 1114112},
       {op: read, length: 3892, offset: 1179648, at: 15us},
       {op: write, length: 2684, offset: 1245184, immediate: 2, at: 15us},
       {op: write, length: 4539, offset: 1310720, at: 15us},
       {op: fetch_add, length: 8, offset: 1376256, add: 3, at: 15us},
       {op: write, length: 1386, offset: 1441792, at: 15us},
       {op: write, length: 1525, offset: 1507328, immediate: 6, at: 15us},
       {op: send, length: 4490, offset: 1572864, at: 15us},
       {op: fetch_add, length: 8, offset: 1638400, add: 3, at: 15us},
       {op: fetch_add, length: 8, offset: 1703936, add: 3, at: 15us}]}
  - {service: rc, qpn: 0x184, sq_psn: 16777198, mtu: 256, vlan: 0, timeout: 11, retry_cnt: 5, rnr_retry: 4,
     min_rnr_timer: 6, max_rd_atomic: 2, max_dest_rd_atomic: 16, responder: {qpn: 0x980},
     receives: [{count: 1}], work: [
       {op: fetch_add, length: 8, offset: 2162688, add: 3, at: 2us},
       {op: write, length: 239, offset: 2228224, at: 24us},
       {op: send, length: 1000, offset: 2293760, at: 29us},
       {op: read, length: 417, offset: 2359296, at: 29us},
       {op: fetch_add, length: 8, offset: 2424832, add: 3, at: 50us},
       {op: fetch_add, length: 8, offset: 2490368, add: 3, at: 50us},
       {op: fetch_add, length: 8, offset: 2555904, add: 3, at: 56us}]}
faults:
  - {action: drop, rate: 0.13}
