# Injected: one request duplicated.
profile: connectx
seed: 5463
hosts:
  - {address: "192.0.2.1", rate: 175G}
  - {address: "192.0.2.2", rate: 25G}
links:
  - {to: requester, delay: 1137ns}
  - {to: responder, delay: 4668ns}
memory_regions:
  - {rkey: 0x1234, length: 16777216}
connections:
  - {service: rc, qpn: 0x108, sq_psn: 16777197, mtu: 2048, vlan: 100, timeout: 10, retry_cnt: 6, rnr_retry: 4,
     min_rnr_timer: 2, max_rd_atomic: 1, max_dest_rd_atomic: 16, responder: {qpn: 0x933},
     receives: [{count: 1}], work: [
       {op: read, length: 2483, offset: 65536},
       {op: read, length: 596, offset: 131072},
       {op: read, length: 296, offset: 196608},
       {op: fetch_add, length: 8, offset: 262144, add: 3},
       {op: fetch_add, length: 8, offset: 327680, add: 3, at: 18us},
       {op: write, length: 3163, offset: 393216, immediate: 5, at: 18us}]}
  - {service: rc, qpn: 0x14f, sq_psn: 16777199, mtu: 512, vlan: 0, timeout: 17, retry_cnt: 5, rnr_retry: 2,
     min_rnr_timer: 19, max_rd_atomic: 6, max_dest_rd_atomic: 16, responder: {qpn: 0x943},
     receives: [{count: 2}], work: [
       {op: read, length: 565, offset: 1114112},
       {op: write, length: 575, offset: 1179648, immediate: 1},
       {op: read, length: 2327, offset: 1245184},
       {op: write, length: 386, offset: 1310720},
       {op: write, length: 16, offset: 1376256},
       {op: fetch_add, length: 8, offset: 1441792, add: 3},
       {op: read, length: 1656, offset: 1507328, at: 12us},
       {op: fetch_add, length: 8, offset: 1572864, add: 3, at: 12us},
       {op: send, length: 1289, offset: 1638400, at: 12us},
       {op: fetch_add, length: 8, offset: 1703936, add: 3, at: 13us}]}
faults:
  - {action: duplicate, packets: requests, dest_qpn: 0x933, after: 2, count: 1, delay: 1000ns}
