apiVersion: cpload/v1
kind: LoadProfile
metadata: {name: behaviours}
spec:
  objects:
    - {name: config, resource: configmaps, count: 4}
    - {name: contested, resource: configmaps, count: 1}
    - {name: pods, resource: pods, count: 2}
    - {name: home, resource: namespaces, existing: true, names: [default]}
  stages:
    - {name: first, duration: 1s}
    - {name: second, duration: 2s}
  clients:
    - name: users
      count: 2
      qps: 10
      burst: 1
      rate: 30
      total: 50
      stages: [second]
      requests:
        - {verb: patch, objects: config}
        - {verb: patch, objects: pods, subresource: status}
        - {verb: list, objects: config, read: watch-list}
        - {verb: get, objects: home}
      watches:
        - {objects: config, timeout: 2s}
    - name: operators
      informers: {objects: config, consumers: 2, shared: false, sync: watch-list, resync: 1s, trim: true, restartAt: [1500ms], metadataOnly: true}
    - name: controllers
      controller: {objects: config, workers: 3, retry: tight, work: 1ms, failing: 1}
      discovery: {mode: aggregated, interval: 2s}
    - name: rivals
      count: 2
      fight: {objects: contested, verb: apply, force: false}
    - name: candidates
      count: 2
      election: {leaseDuration: 1s, renewDeadline: 600ms, retryPeriod: 200ms, stopLeaderAt: [500ms], hang: 100ms, objects: config}
    - name: kubelets
      nodeAgent: {pods: 2, leaseInterval: 1s, statusInterval: 1s}
