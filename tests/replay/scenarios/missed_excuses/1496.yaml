# Injected: S7.
profile: rdma-ip
seed: 1496
hosts:
  - {address: "192.0.2.1", rate: 25G}
  - {address: "192.0.2.2", rate: 50G}
links:
  - {to: requester, delay: 1870ns}
  - {to: responder, delay: 2633ns}
memory_regions:
  - {rkey: 0x1234, length: 16777216}
  - {rkey: 0x1234, length: 16777216, at: 1000000ns, pd: 2}
connections:
  - {service: rc, qpn: 0x133, sq_psn: 16777215, mtu: 256, vlan: 0, timeout: 11, retry_cnt: 6, rnr_retry: 3,
     min_rnr_timer: 11, max_rd_atomic: 6, max_dest_rd_atomic: 16, responder: {qpn: 0x924},
     receives: [{count: 3}], work: [
       {op: read, length: 472, offset: 65536},
       {op: fetch_add, length: 8, offset: 131072, add: 3, at: 29us},
       {op: write, length: 388, offset: 196608, at: 53us},
       {op: write, length: 531, offset: 262144, immediate: 3, at: 80us},
       {op: send, length: 40, offset: 327680, at: 91us},
       {op: send, length: 1046, offset: 393216, at: 91us},
       {op: read, length: 820, offset: 458752, at: 91us},
       {op: write, length: 768, offset: 983040, at: 2000us}]}
