apiVersion: cpload/v1
kind: LoadProfile
metadata: {name: databases}
spec:
  params: {databases: 500, size: 1Ki, tier: gold, fast: true, version: "1.10"}
  namespaceLabels: {owner: perf}
  namespaceAnnotations: {example.com/note: for $(params.tier)}
  duration: 10s
  objects:
    - {name: creds, resource: secrets, count: $(params.databases), size: $(params.size)}
    - name: dbs
      count: 2
      template:
        apiVersion: example.com/v1
        kind: Database
        spec:
          secret: $(sets.creds.name)
          shard: $(object.index)
          version: $(params.version)
          command: echo $(HOME)
      await:
        - {name: ready, for: condition=Ready, timeout: 2m}
        - {name: up, for: "jsonpath={.status.phase}=Up"}
        - {for: delete}
  clients:
    - name: users
      endpoint: 0
      rate: 4
      gzip: $(params.fast)
      requests:
        - {verb: create, objects: dbs, dryRun: true}
        - {verb: patch, objects: dbs, body: {spec: {size: $(write.number)}}}
        - {verb: get, objects: dbs, subresource: scale}
        - {verb: update, objects: dbs, conditional: true}
        - {verb: deletecollection, objects: dbs}
        - {verb: get, path: /readyz}
  thresholds:
    - {objects: dbs, timing: ready, p99: 5s}
    - {achieved: 95%}
    - {serverPeakMemory: 2Gi}
    - {clients: users, p99: 2s, abort: true}
