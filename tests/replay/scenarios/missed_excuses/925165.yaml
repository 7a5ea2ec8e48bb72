# Injected: every link fault at once.
profile: connectx
seed: 925165
hosts:
  - {address: "192.0.2.1", rate: 200G}
  - {address: "192.0.2.2", rate: 50G}
links:
  - {to: requester, delay: 3911ns}
  - {to: responder, delay: 1353ns}
memory_regions:
  - {rkey: 0x1234, length: 16777216}
connections:
  - {service: rc, qpn: 0x118, sq_psn: 7144633, mtu: 256, vlan: 100, timeout: 13, retry_cnt: 6, rnr_retry: 4,
     min_rnr_timer: 17, max_rd_atomic: 5, max_dest_rd_atomic: 16, responder: {qpn: 0x92c},
     receives: [{count: 1}], work: [
       {op: read, length: 394, offset: 65536},
       {op: send, length: 659, offset: 131072, immediate: 1},
       {op: fetch_add, length: 8, offset: 196608, add: 3},
       {op: read, length: 131, offset: 262144},
       {op: write, length: 845, offset: 327680},
       {op: fetch_add, length: 8, offset: 393216, add: 3}]}
faults:
  - {action: drop, rate: 0.03}
  - {action: duplicate, rate: 0.03, delay: 3000ns}
  - {action: reorder, rate: 0.03, delay: 2000ns}
  - {action: corrupt, rate: 0.03, delay: 5000ns}
