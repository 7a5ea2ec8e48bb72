# Injected: S2.
profile: connectx
seed: 98029
hosts:
  - {address: "192.0.2.1", rate: 50G}
  - {address: "192.0.2.2", rate: 50G}
links:
  - {to: requester, delay: 3215ns}
  - {to: responder, delay: 3762ns}
memory_regions:
  - {rkey: 0x1234, length: 16777216}
connections:
  - {service: rc, qpn: 0x136, sq_psn: 15379487, mtu: 1024, vlan: 100, timeout: 17, retry_cnt: 4, rnr_retry: 4,
     min_rnr_timer: 1, max_rd_atomic: 5, max_dest_rd_atomic: 16, responder: {qpn: 0x92f},
     receives: [{count: 2}], work: [
       {op: read, length: 962, offset: 65536, at: 14us},
       {op: read, length: 742, offset: 131072, at: 14us},
       {op: write, length: 2442, offset: 196608, immediate: 2, at: 14us},
       {op: write, length: 1618, offset: 262144, at: 14us},
       {op: send, length: 1312, offset: 327680, at: 14us},
       {op: fetch_add, length: 8, offset: 393216, add: 3, at: 14us},
       {op: write, length: 3066, offset: 983040, at: 2000us}]}
  - {service: rc, qpn: 0x14b, sq_psn: 16777210, mtu: 4096, vlan: 100, timeout: 10, retry_cnt: 6, rnr_retry: 5,
     min_rnr_timer: 5, max_rd_atomic: 3, max_dest_rd_atomic: 16, responder: {qpn: 0x978},
     receives: [{count: 2}], work: [
       {op: fetch_add, length: 8, offset: 1114112, add: 3, at: 19us},
       {op: read, length: 12313, offset: 1179648, at: 30us},
       {op: fetch_add, length: 8, offset: 1245184, add: 3, at: 30us},
       {op: fetch_add, length: 8, offset: 1310720, add: 3, at: 34us},
       {op: send, length: 15746, offset: 1376256, at: 34us},
       {op: write, length: 17847, offset: 1441792, at: 39us},
       {op: fetch_add, length: 8, offset: 1507328, add: 3, at: 60us},
       {op: read, length: 18584, offset: 1572864, at: 60us},
       {op: write, length: 7670, offset: 1638400, at: 60us},
       {op: send, length: 14977, offset: 1703936, at: 86us}]}
faults:
  - {action: drop, packets: requests, dest_qpn: 0x92f, psn: 15379498}
