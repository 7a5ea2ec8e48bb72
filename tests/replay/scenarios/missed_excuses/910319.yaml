# Injected: every link fault at once.
profile: softroce
seed: 910319
hosts:
  - {address: "192.0.2.1", rate: 100G}
  - {address: "192.0.2.2", rate: 200G}
links:
  - {to: requester, delay: 1565ns}
  - {to: responder, delay: 4939ns}
memory_regions:
  - {rkey: 0x1234, length: 16777216}
connections:
  - {service: rc, qpn: 0x130, sq_psn: 16777213, mtu: 512, vlan: 100, timeout: 14, retry_cnt: 5, rnr_retry: 6,
     min_rnr_timer: 15, max_rd_atomic: 2, max_dest_rd_atomic: 16, responder: {qpn: 0x939},
     receives: [{count: 2}], work: [
       {op: fetch_add, length: 8, offset: 65536, add: 3},
       {op: send, length: 2030, offset: 131072, immediate: 1},
       {op: fetch_add, length: 8, offset: 196608, add: 3},
       {op: write, length: 1050, offset: 262144},
       {op: write, length: 1696, offset: 327680, at: 26us},
       {op: send, length: 70, offset: 393216, at: 26us},
       {op: write, length: 1572, offset: 458752, at: 26us},
       {op: write, length: 2456, offset: 524288, at: 45us}]}
  - {service: rc, qpn: 0x143, sq_psn: 16777197, mtu: 512, vlan: 100, timeout: 15, retry_cnt: 6, rnr_retry: 2,
     min_rnr_timer: 2, max_rd_atomic: 2, max_dest_rd_atomic: 16, responder: {qpn: 0x94d},
     receives: [{count: 4}], work: [
       {op: write, length: 2146, offset: 1114112, at: 28us},
       {op: write, length: 1376, offset: 1179648, at: 28us},
       {op: write, length: 2480, offset: 1245184, immediate: 2, at: 54us},
       {op: read, length: 898, offset: 1310720, at: 72us},
       {op: send, length: 1463, offset: 1376256, immediate: 4, at: 72us},
       {op: write, length: 528, offset: 1441792, at: 72us},
       {op: read, length: 2221, offset: 1507328, at: 78us},
       {op: write, length: 1603, offset: 1572864, at: 85us},
       {op: send, length: 2329, offset: 1638400, at: 85us},
       {op: write, length: 2077, offset: 1703936, immediate: 9, at: 85us}]}
  - {service: xrc, qpn: 0x180, sq_psn: 16777206, mtu: 4096, vlan: 100, timeout: 11, retry_cnt: 5, rnr_retry: 3,
     min_rnr_timer: 20, max_rd_atomic: 4, max_dest_rd_atomic: 16, responder: {qpn: 0x9b6},
     receives: [{count: 4}], work: [
       {op: write, length: 13486, offset: 2162688, immediate: 0, srq: 2},
       {op: read, length: 6993, offset: 2228224, srq: 2, at: 5us},
       {op: write, length: 14175, offset: 2293760, immediate: 2, srq: 2, at: 15us},
       {op: read, length: 15854, offset: 2359296, srq: 2, at: 28us},
       {op: write, length: 5837, offset: 2424832, immediate: 4, srq: 2, at: 28us},
       {op: send, length: 11535, offset: 2490368, immediate: 5, srq: 2, at: 39us},
       {op: write, length: 1856, offset: 2555904, srq: 2, at: 39us}]}
faults:
  - {action: drop, rate: 0.03}
  - {action: duplicate, rate: 0.03, delay: 7000ns}
  - {action: reorder, rate: 0.03, delay: 2000ns}
  - {action: corrupt, rate: 0.03, delay: 7000ns}
