# Injected: one request duplicated.
profile: rdma-ip
seed: 12197
hosts:
  - {address: "192.0.2.1", rate: 150G}
  - {address: "192.0.2.2", rate: 75G}
links:
  - {to: requester, delay: 2694ns}
  - {to: responder, delay: 1836ns}
memory_regions:
  - {rkey: 0x1234, length: 16777216}
connections:
  - {service: rc, qpn: 0x124, sq_psn: 16777213, mtu: 512, vlan: 100, timeout: 17, retry_cnt: 4, rnr_retry: 2,
     min_rnr_timer: 3, max_rd_atomic: 1, max_dest_rd_atomic: 16, responder: {qpn: 0x904},
     receives: [], work: [
       {op: read, length: 1634, offset: 65536, at: 6us},
       {op: read, length: 1068, offset: 131072, at: 6us},
       {op: read, length: 2268, offset: 196608, at: 6us},
       {op: read, length: 1200, offset: 262144, at: 6us},
       {op: fetch_add, length: 8, offset: 327680, add: 3, at: 12us},
       {op: write, length: 1818, offset: 393216, at: 12us},
       {op: fetch_add, length: 8, offset: 458752, add: 3, at: 12us}]}
  - {service: rc, qpn: 0x17c, sq_psn: 16777200, mtu: 1024, vlan: 100, timeout: 11, retry_cnt: 6, rnr_retry: 2,
     min_rnr_timer: 20, max_rd_atomic: 1, max_dest_rd_atomic: 16, responder: {qpn: 0x96f},
     receives: [{count: 3}], work: [
       {op: write, length: 2276, offset: 1114112, at: 16us},
       {op: read, length: 4509, offset: 1179648, at: 16us},
       {op: read, length: 3226, offset: 1245184, at: 16us},
       {op: write, length: 4529, offset: 1310720, at: 19us},
       {op: send, length: 1023, offset: 1376256, immediate: 4, at: 35us},
       {op: send, length: 2153, offset: 1441792, at: 35us},
       {op: write, length: 5113, offset: 1507328, immediate: 6, at: 54us},
       {op: read, length: 3728, offset: 1572864, at: 81us},
       {op: fetch_add, length: 8, offset: 1638400, add: 3, at: 81us},
       {op: write, length: 1544, offset: 1703936, at: 104us},
       {op: read, length: 539, offset: 1769472, at: 104us}]}
faults:
  - {action: duplicate, packets: requests, dest_qpn: 0x904, count: 1, delay: 2000ns}
