# Injected: random loss.
profile: softroce
seed: 514312
hosts:
  - {address: "2001:db8::1", rate: 100G}
  - {address: "2001:db8::2", rate: 125G}
links:
  - {to: requester, delay: 3724ns}
  - {to: responder, delay: 278ns}
memory_regions:
  - {rkey: 0x1234, length: 16777216}
connections:
  - {service: xrc, qpn: 0x122, sq_psn: 13119095, mtu: 256, vlan: 100, timeout: 16, retry_cnt: 3, rnr_retry: 2,
     min_rnr_timer: 20, max_rd_atomic: 4, max_dest_rd_atomic: 16, responder: {qpn: 0x91b},
     receives: [{count: 2}], work: [
       {op: write, length: 543, offset: 65536, at: 25us},
       {op: read, length: 1148, offset: 131072, at: 25us},
       {op: send, length: 449, offset: 196608, at: 47us},
       {op: fetch_add, length: 8, offset: 262144, add: 3, at: 51us},
       {op: write, length: 383, offset: 327680, at: 52us},
       {op: send, length: 1201, offset: 393216, immediate: 5, at: 52us}]}
  - {service: rc, qpn: 0x15d, sq_psn: 16552648, mtu: 512, vlan: 0, timeout: 10, retry_cnt: 4, rnr_retry: 3,
     min_rnr_timer: 19, max_rd_atomic: 2, max_dest_rd_atomic: 16, responder: {qpn: 0x96f},
     receives: [{count: 5}], work: [
       {op: write, length: 2335, offset: 1114112, immediate: 0},
       {op: write, length: 1518, offset: 1179648, at: 8us},
       {op: fetch_add, length: 8, offset: 1245184, add: 3, at: 8us},
       {op: send, length: 788, offset: 1310720, at: 17us},
       {op: write, length: 2471, offset: 1376256, at: 17us},
       {op: send, length: 128, offset: 1441792, immediate: 5, at: 17us},
       {op: write, length: 2039, offset: 1507328, at: 17us},
       {op: send, length: 202, offset: 1572864, at: 42us},
       {op: write, length: 1338, offset: 1638400, at: 51us},
       {op: send, length: 1070, offset: 1703936, at: 51us},
       {op: write, length: 851, offset: 1769472, at: 51us}]}
  - {service: rc, qpn: 0x1b0, sq_psn: 4935323, mtu: 256, vlan: 100, timeout: 10, retry_cnt: 6, rnr_retry: 5,
     min_rnr_timer: 19, max_rd_atomic: 2, max_dest_rd_atomic: 16, responder: {qpn: 0x987},
     receives: [{count: 1}], work: [
       {op: read, length: 592, offset: 2162688, at: 25us},
       {op: write, length: 786, offset: 2228224, at: 45us},
       {op: read, length: 129, offset: 2293760, at: 45us},
       {op: send, length: 599, offset: 2359296, at: 51us},
       {op: write, length: 100, offset: 2424832, at: 66us},
       {op: read, length: 869, offset: 2490368, at: 93us},
       {op: write, length: 895, offset: 2555904, at: 93us}]}
faults:
  - {action: drop, rate: 0.14}
