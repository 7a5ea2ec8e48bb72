# Injected: random loss.
profile: connectx
seed: 12512
hosts:
  - {address: "192.0.2.1", rate: 200G}
  - {address: "192.0.2.2", rate: 175G}
links:
  - {to: requester, delay: 3622ns}
  - {to: responder, delay: 5074ns}
memory_regions:
  - {rkey: 0x1234, length: 16777216}
connections:
  - {service: rc, qpn: 0x11f, sq_psn: 3790243, mtu: 1024, vlan: 100, timeout: 13, retry_cnt: 5, rnr_retry: 4,
     min_rnr_timer: 7, max_rd_atomic: 4, max_dest_rd_atomic: 16, responder: {qpn: 0x91f},
     receives: [{count: 2}], work: [
       {op: fetch_add, length: 8, offset: 65536, add: 3},
       {op: send, length: 1527, offset: 131072, immediate: 1},
       {op: write, length: 2795, offset: 196608},
       {op: fetch_add, length: 8, offset: 262144, add: 3, at: 16us},
       {op: write, length: 2157, offset: 327680, at: 16us},
       {op: write, length: 2000, offset: 393216, immediate: 5, at: 16us}]}
  - {service: xrc, qpn: 0x141, sq_psn: 2707188, mtu: 1024, vlan: 100, timeout: 13, retry_cnt: 5, rnr_retry: 5,
     min_rnr_timer: 3, max_rd_atomic: 2, max_dest_rd_atomic: 16, responder: {qpn: 0x951},
     receives: [{count: 3}], work: [
       {op: send, length: 629, offset: 1114112, immediate: 0, srq: 1},
       {op: send, length: 396, offset: 1179648, srq: 1},
       {op: read, length: 222, offset: 1245184, srq: 1},
       {op: read, length: 829, offset: 1310720, srq: 1},
       {op: write, length: 90, offset: 1376256, immediate: 4, srq: 1}]}
faults:
  - {action: drop, rate: 0.14}
