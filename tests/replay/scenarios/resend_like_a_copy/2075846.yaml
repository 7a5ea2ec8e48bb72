# Injected: random loss.
profile: generic
seed: 2075846
hosts:
  - {address: "2001:db8::1", rate: 200G}
  - {address: "2001:db8::2", rate: 200G}
links:
  - {to: requester, delay: 2407ns}
  - {to: responder, delay: 1521ns}
memory_regions:
  - {rkey: 0x1234, length: 16777216}
connections:
  - {service: rc, qpn: 0x125, sq_psn: 385218, mtu: 2048, vlan: 0, timeout: 13, retry_cnt: 3, rnr_retry: 3,
     min_rnr_timer: 4, max_rd_atomic: 4, max_dest_rd_atomic: 16, responder: {qpn: 0x910},
     receives: [{count: 4}], work: [
       {op: send, length: 1958, offset: 65536},
       {op: fetch_add, length: 8, offset: 131072, add: 3, at: 11us},
       {op: write, length: 6748, offset: 196608, at: 11us},
       {op: write, length: 200, offset: 262144, at: 11us},
       {op: write, length: 1301, offset: 327680, at: 11us},
       {op: send, length: 1680, offset: 393216, at: 11us},
       {op: write, length: 6069, offset: 458752, at: 17us},
       {op: send, length: 8808, offset: 524288, at: 35us},
       {op: write, length: 9450, offset: 589824, immediate: 8, at: 35us}]}
  - {service: rc, qpn: 0x17a, sq_psn: 16575990, mtu: 4096, vlan: 0, timeout: 18, retry_cnt: 3, rnr_retry: 3,
     min_rnr_timer: 14, max_rd_atomic: 3, max_dest_rd_atomic: 16, responder: {qpn: 0x97a},
     receives: [{count: 4}], work: [
       {op: write, length: 6420, offset: 1114112},
       {op: write, length: 8589, offset: 1179648, immediate: 1},
       {op: read, length: 3301, offset: 1245184, at: 22us},
       {op: send, length: 19067, offset: 1310720, at: 23us},
       {op: read, length: 15968, offset: 1376256, at: 23us},
       {op: write, length: 11147, offset: 1441792, immediate: 5, at: 39us},
       {op: send, length: 8839, offset: 1507328, immediate: 6, at: 46us},
       {op: fetch_add, length: 8, offset: 1572864, add: 3, at: 46us}]}
  - {service: xrc, qpn: 0x192, sq_psn: 14750067, mtu: 2048, vlan: 100, timeout: 17, retry_cnt: 6, rnr_retry: 5,
     min_rnr_timer: 14, max_rd_atomic: 6, max_dest_rd_atomic: 16, responder: {qpn: 0x9aa},
     receives: [{count: 3}], work: [
       {op: write, length: 1666, offset: 2162688, srq: 2},
       {op: write, length: 3957, offset: 2228224, immediate: 1, srq: 2},
       {op: read, length: 9200, offset: 2293760, srq: 2},
       {op: send, length: 6567, offset: 2359296, srq: 2},
       {op: write, length: 4006, offset: 2424832, immediate: 4, srq: 2}]}
faults:
  - {action: drop, rate: 0.09}
