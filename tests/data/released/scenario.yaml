schema: 1
profile: generic
seed: 5
snap_length: 128
log: errors
until: 2s
hosts:
  - {name: client, address: 192.0.2.1, rate: 100G, profile: rdma-ip, pipeline: {clock: 250M, ii: 11, buffer: 64}}
  - {name: server, address: 192.0.2.2, tap: false}
links:
  - {to: server, rate: 25G, delay: 2us, queue: 256KiB, ecn: {min: 20KB, max: 100KB, probability: 0.5},
     pfc: {xoff: 128KiB, xon: 32KiB}}
memory_regions:
  - {host: server, rkey: 0x77, address: 0x10000, length: 1MiB, pd: 2, access: [local_write, remote_write, remote_read, remote_atomic]}
  - {host: server, rkey: 0x88, at: 5us, pd: 2}
connections:
  - from: client
    to: server
    service: rc
    count: 2
    psn_step: 100
    qpn: 0x21
    sq_psn: 0xfffff0
    rq_psn: 7
    mtu: 2048
    timeout: 10
    retry_cnt: 3
    rnr_retry: 4
    min_rnr_timer: 5
    max_rd_atomic: 8
    max_dest_rd_atomic: 9
    pd: 2
    source_port: 50000
    vlan: 7
    dscp: 24
    window: 64
    responder: {qpn: 0x41}
    receives: {count: 4, length: 4096, at: 1us}
    work:
      - {op: write, length: 8KiB, count: 3, rkey: 0x77, offset: 64}
      - {op: send, length: 100, immediate: 1, at: 50us, fence: true}
      - {op: fetch_add, add: 2}
      - {op: compare_swap, compare: 2, swap: 9}
      - {op: read, length: 4096, at: 200ms}
    recover: {sq_psn: 0x500000, work: {op: send, length: 8}}
events:
  - {at: 100ms, host: server, deregister: 0x77}
faults:
  - {action: drop, where: link, packets: requests, from: client, dest_qpn: 0x41, psn: 0xfffff2, last_psn: 0xfffff3, count: 1}
  - {action: reorder, packets: acks, after: 1, count: 1, delay: 3us, start: 1us, stop: 1s, rate: 0.9}
  - {action: corrupt, where: sender, packets: requests, field: ack_request, xor: 1, count: 1}
