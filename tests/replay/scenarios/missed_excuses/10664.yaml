# Injected: one request reordered.
profile: rdma-ip
seed: 10664
hosts:
  - {address: "192.0.2.1", rate: 25G}
  - {address: "192.0.2.2", rate: 150G}
links:
  - {to: requester, delay: 1308ns}
  - {to: responder, delay: 1444ns}
memory_regions:
  - {rkey: 0x1234, length: 16777216}
connections:
  - {service: rc, qpn: 0x131, sq_psn: 16777210, mtu: 256, vlan: 0, timeout: 15, retry_cnt: 6, rnr_retry: 2,
     min_rnr_timer: 5, max_rd_atomic: 6, max_dest_rd_atomic: 16, responder: {qpn: 0x913},
     receives: [{count: 2}], work: [
       {op: write, length: 158, offset: 65536, at: 10us},
       {op: send, length: 1154, offset: 131072, at: 26us},
       {op: write, length: 1117, offset: 196608, at: 38us},
       {op: send, length: 227, offset: 262144, immediate: 3, at: 38us},
       {op: read, length: 417, offset: 327680, at: 38us},
       {op: write, length: 487, offset: 393216, at: 38us},
       {op: write, length: 154, offset: 458752, at: 38us},
       {op: fetch_add, length: 8, offset: 524288, add: 3, at: 44us},
       {op: write, length: 1019, offset: 983040, at: 2000us}]}
faults:
  - {action: reorder, packets: requests, dest_qpn: 0x913, psn: 14, count: 1, delay: 6000ns}
