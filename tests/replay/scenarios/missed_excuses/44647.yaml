# Injected: one request damaged.
profile: generic
seed: 44647
hosts:
  - {address: "2001:db8::1", rate: 25G}
  - {address: "2001:db8::2", rate: 75G}
links:
  - {to: requester, delay: 2174ns}
  - {to: responder, delay: 4902ns}
memory_regions:
  - {rkey: 0x1234, length: 16777216}
connections:
  - {service: rc, qpn: 0x117, sq_psn: 11761941, mtu: 4096, vlan: 100, timeout: 16, retry_cnt: 3, rnr_retry: 3,
     min_rnr_timer: 16, max_rd_atomic: 4, max_dest_rd_atomic: 16, responder: {qpn: 0x914},
     receives: [{count: 3}], work: [
       {op: read, length: 566, offset: 65536, at: 21us},
       {op: write, length: 11223, offset: 131072, immediate: 1, at: 46us},
       {op: write, length: 16161, offset: 196608, at: 46us},
       {op: write, length: 16606, offset: 262144, immediate: 3, at: 46us},
       {op: write, length: 14534, offset: 327680, immediate: 4, at: 46us}]}
faults:
  - {action: corrupt, packets: requests, dest_qpn: 0x914, after: 3, count: 1}
