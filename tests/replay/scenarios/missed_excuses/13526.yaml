# Injected: random loss.
profile: softroce
seed: 13526
hosts:
  - {address: "192.0.2.1", rate: 175G}
  - {address: "192.0.2.2", rate: 25G}
links:
  - {to: requester, delay: 883ns}
  - {to: responder, delay: 1043ns}
memory_regions:
  - {rkey: 0x1234, length: 16777216}
connections:
  - {service: rc, qpn: 0x109, sq_psn: 7561189, mtu: 4096, vlan: 100, timeout: 10, retry_cnt: 4, rnr_retry: 2,
     min_rnr_timer: 2, max_rd_atomic: 6, max_dest_rd_atomic: 16, responder: {qpn: 0x927},
     receives: [{count: 1}], work: [
       {op: read, length: 17992, offset: 65536},
       {op: write, length: 3156, offset: 131072},
       {op: read, length: 15077, offset: 196608},
       {op: fetch_add, length: 8, offset: 262144, add: 3},
       {op: send, length: 10665, offset: 327680, at: 22us}]}
faults:
  - {action: drop, rate: 0.15}
