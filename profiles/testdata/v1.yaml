# Every field of cpload/v1. Users have files like this: add to it, but never
# change what is here.
apiVersion: cpload/v1
kind: LoadProfile
metadata:
  name: sample
  description: "Every field: déjà vu"
spec:
  seed: 42
  namespaces: 3
  objects:
    - name: config
      resource: configmaps
      count: 2000
      size: 1Ki
      pool: 150
    - name: widgets
      template:
        apiVersion: example.com/v1
        kind: Widget
        spec: {replicas: 2, ratio: 0.5, enabled: true, version: "1.10"}
    - name: system
      resource: pods
      existing: true
      namespace: kube-system
  stages:
    - {name: warmup, duration: 20s, measure: false, scale: 0.5}
    - {name: ramp, duration: 30s, rampTo: 3}
    - {duration: 1m, scale: 3}
  drain: 5s
  clients:
    - name: controllers
      count: 20
      qps: 22.5
      burst: 30
      rate: 100
      arrivals: uniform
      retries: 2
      timeout: 1500ms
      contentType: protobuf
      gzip: false
      http2: false
      as:
        user: "controller-{n}"
        groups: [controllers, "system:authenticated"]
      requests:
        - {verb: get, objects: config, weight: 6, read: cached, metadataOnly: true}
        - verb: list
          objects: config
          weight: 0.5
          limit: 500
          scope: cluster
          labelSelector: cpload/bucket in (0,1)
          fieldSelector: metadata.name!=x
        - {verb: create, objects: config}
        - {verb: update, objects: config}
        - {verb: patch, objects: config, patchType: strategic}
        - {verb: apply, objects: widgets}
        - {verb: delete, objects: config}
    - name: readers
      qps: -1
      concurrency: 64
      context: other
      requests:
        - {verb: list, objects: system}
      watches:
        - objects: config
          count: 4
          bookmarks: false
          scope: cluster
          labelSelector: "!absent"
          fieldSelector: metadata.name!=y
          metadataOnly: true
  thresholds:
    - {clients: controllers, class: mutating, stage: ramp, p50: 10ms, p90: 100ms, p99: 1s}
    - {verb: get, p999: 2s, max: 5s, failed: 1%, rejected: 2.5%}
    - {watchLagP99: 250ms, missedEvents: 0}
    - {preset: upstream-slo, clients: readers}
