# Injected: S2.
profile: rdma-ip
seed: 74525
hosts:
  - {address: "2001:db8::1", rate: 50G}
  - {address: "2001:db8::2", rate: 50G}
links:
  - {to: requester, delay: 4270ns}
  - {to: responder, delay: 4705ns}
memory_regions:
  - {rkey: 0x1234, length: 16777216}
connections:
  - {service: rc, qpn: 0x107, sq_psn: 13417356, mtu: 256, vlan: 0, timeout: 15, retry_cnt: 5, rnr_retry: 5,
     min_rnr_timer: 2, max_rd_atomic: 3, max_dest_rd_atomic: 16, responder: {qpn: 0x902},
     receives: [{count: 1}], work: [
       {op: write, length: 182, offset: 65536, immediate: 0},
       {op: read, length: 76, offset: 131072},
       {op: write, length: 324, offset: 196608},
       {op: write, length: 28, offset: 262144, at: 24us},
       {op: write, length: 765, offset: 983040, at: 2000us}]}
  - {service: rc, qpn: 0x14f, sq_psn: 1785315, mtu: 1024, vlan: 100, timeout: 13, retry_cnt: 4, rnr_retry: 5,
     min_rnr_timer: 4, max_rd_atomic: 6, max_dest_rd_atomic: 16, responder: {qpn: 0x956},
     receives: [{count: 1}], work: [
       {op: write, length: 760, offset: 1114112},
       {op: write, length: 3273, offset: 1179648},
       {op: fetch_add, length: 8, offset: 1245184, add: 3},
       {op: write, length: 4400, offset: 1310720, immediate: 3},
       {op: read, length: 568, offset: 1376256},
       {op: fetch_add, length: 8, offset: 1441792, add: 3, at: 27us},
       {op: read, length: 2295, offset: 1507328, at: 29us},
       {op: write, length: 4426, offset: 1572864, at: 29us},
       {op: write, length: 4754, offset: 1638400, at: 29us}]}
faults:
  - {action: drop, packets: requests, dest_qpn: 0x902, psn: 13417362}
