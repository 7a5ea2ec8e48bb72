# Injected: S5.
profile: softroce
seed: 7422
hosts:
  - {address: "192.0.2.1", rate: 200G}
  - {address: "192.0.2.2", rate: 175G}
links:
  - {to: requester, delay: 3462ns}
  - {to: responder, delay: 1212ns}
memory_regions:
  - {rkey: 0x1234, length: 16777216}
  - {rkey: 0x1234, length: 16777216, at: 1000000ns, access: [local_write]}
connections:
  - {service: xrc, qpn: 0x10c, sq_psn: 2233746, mtu: 2048, vlan: 0, timeout: 16, retry_cnt: 3, rnr_retry: 3,
     min_rnr_timer: 12, max_rd_atomic: 3, max_dest_rd_atomic: 16, responder: {qpn: 0x936},
     receives: [{count: 2}], work: [
       {op: read, length: 3556, offset: 65536},
       {op: send, length: 6587, offset: 131072},
       {op: read, length: 9290, offset: 196608, at: 15us},
       {op: read, length: 9280, offset: 262144, at: 27us},
       {op: write, length: 9576, offset: 327680, at: 49us},
       {op: read, length: 9278, offset: 393216, at: 49us},
       {op: send, length: 403, offset: 458752, immediate: 6, at: 63us},
       {op: read, length: 9031, offset: 524288, at: 63us},
       {op: write, length: 5183, offset: 589824, at: 63us},
       {op: read, length: 6140, offset: 983040, at: 2000us}]}
  - {service: xrc, qpn: 0x17f, sq_psn: 14840120, mtu: 256, vlan: 0, timeout: 18, retry_cnt: 3, rnr_retry: 2,
     min_rnr_timer: 14, max_rd_atomic: 6, max_dest_rd_atomic: 16, responder: {qpn: 0x96e},
     receives: [{count: 5}], work: [
       {op: fetch_add, length: 8, offset: 1114112, add: 3, srq: 1},
       {op: read, length: 1031, offset: 1179648, srq: 1},
       {op: send, length: 1103, offset: 1245184, srq: 1, at: 19us},
       {op: send, length: 303, offset: 1310720, srq: 1, at: 19us},
       {op: write, length: 1151, offset: 1376256, immediate: 4, srq: 1, at: 19us},
       {op: send, length: 668, offset: 1441792, immediate: 5, srq: 1, at: 19us},
       {op: write, length: 1242, offset: 1507328, srq: 1, at: 19us},
       {op: write, length: 738, offset: 1572864, srq: 1, at: 19us},
       {op: send, length: 900, offset: 1638400, srq: 1, at: 19us},
       {op: read, length: 1240, offset: 1703936, srq: 1, at: 29us},
       {op: read, length: 621, offset: 1769472, srq: 1, at: 48us}]}
