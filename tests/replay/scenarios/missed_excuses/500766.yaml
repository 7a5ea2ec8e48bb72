# Injected: random loss.
profile: rdma-ip
seed: 500766
hosts:
  - {address: "192.0.2.1", rate: 150G}
  - {address: "192.0.2.2", rate: 175G}
links:
  - {to: requester, delay: 2673ns}
  - {to: responder, delay: 3324ns}
memory_regions:
  - {rkey: 0x1234, length: 16777216}
connections:
  - {service: rc, qpn: 0x13e, sq_psn: 283843, mtu: 2048, vlan: 100, timeout: 17, retry_cnt: 6, rnr_retry: 2,
     min_rnr_timer: 7, max_rd_atomic: 1, max_dest_rd_atomic: 16, responder: {qpn: 0x927},
     receives: [{count: 1}], work: [
       {op: write, length: 803, offset: 65536},
       {op: write, length: 1885, offset: 131072, immediate: 1},
       {op: read, length: 634, offset: 196608},
       {op: write, length: 7110, offset: 262144, at: 5us}]}
  - {service: xrc, qpn: 0x15b, sq_psn: 12779188, mtu: 2048, vlan: 0, timeout: 17, retry_cnt: 3, rnr_retry: 5,
     min_rnr_timer: 19, max_rd_atomic: 5, max_dest_rd_atomic: 16, responder: {qpn: 0x974},
     receives: [{count: 5}], work: [
       {op: write, length: 3370, offset: 1114112, immediate: 0, srq: 1},
       {op: send, length: 5419, offset: 1179648, srq: 1, at: 2us},
       {op: read, length: 8317, offset: 1245184, srq: 1, at: 2us},
       {op: fetch_add, length: 8, offset: 1310720, add: 3, srq: 1, at: 23us},
       {op: write, length: 9286, offset: 1376256, srq: 1, at: 45us},
       {op: send, length: 3365, offset: 1441792, srq: 1, at: 45us},
       {op: write, length: 9467, offset: 1507328, immediate: 6, srq: 1, at: 45us},
       {op: write, length: 7905, offset: 1572864, srq: 1, at: 45us},
       {op: send, length: 4098, offset: 1638400, immediate: 8, srq: 1, at: 45us}]}
faults:
  - {action: drop, rate: 0.05}
