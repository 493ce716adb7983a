# What shape: realistic adds to the least that a server accepts. It is there for its weight, and nothing may act on it:
# every key is in a domain that nobody selects by, whatever it refers to is optional, and there is no address.

podMetadata:
  labels:
    shape.cpload/name: order-history
    shape.cpload/instance: order-history-primary
    shape.cpload/component: backend
    shape.cpload/part-of: storefront
    shape.cpload/version: 4.18.2
    shape.cpload/team: fulfilment
    shape.cpload/template-hash: 6c9f7d54b8
  annotations:
    shape.cpload/config-checksum: 3f1b9a6de0c47285b7e95d10a4c8f26e71d03b5c9a8e4f627d1c0b3e5a79f846
    shape.cpload/revision: 9d27c4e1b05a83f6d7421e9c0ab358f4617de2c0
    shape.cpload/metrics: '{"port":9102,"path":"/metrics","interval":"30s"}'
    shape.cpload/logs: '[{"container":"app","format":"json","index":"storefront"}]'
    shape.cpload/injected: '{"initContainers":["prepare-network"],"containers":["proxy"],"volumes":["scratch","identity"]}'

podSpec:
  initContainers:
    - name: prepare-network
      image: &image registry.k8s.io/pause:3.10
      args: [--inbound-port=15106, --outbound-port=15101, --exclude-port=9102]
      securityContext: &confined {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
    - name: render-settings
      image: *image
      args: [--from=/etc/app/settings.yaml, --to=/scratch/settings.yaml]
      securityContext: *confined
      volumeMounts:
        - &settings {name: settings, mountPath: /etc/app, readOnly: true}
        - &scratch {name: scratch, mountPath: /scratch}
  containers:
    - name: app
      image: *image
      args: [--settings=/scratch/settings.yaml, --listen=:8080, --shutdown-delay=15s]
      ports: [{name: http, containerPort: 8080, protocol: TCP}, {name: metrics, containerPort: 9102, protocol: TCP}]
      env:
        - &podName {name: POD_NAME, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}
        - {name: INSTANCE, value: $(object.name)}
        - {name: LOG_LEVEL, value: info}
        - {name: DATABASE_HOST, value: orders.storefront.example.invalid}
        - {name: DATABASE_LOGIN, valueFrom: {secretKeyRef: {name: cpload-none, key: login, optional: true}}}
        - {name: TRACE_COLLECTOR, value: "https://traces.example.invalid:4317"}
      readinessProbe: &probe {httpGet: {path: /ready, port: http}, periodSeconds: 5}
      livenessProbe: {httpGet: {path: /alive, port: http}, initialDelaySeconds: 20}
      securityContext: *confined
      volumeMounts: [*settings, *scratch]
    - name: proxy
      image: *image
      args: [--upstream=127.0.0.1:8080, --drain-time=10s]
      ports: [{name: proxy, containerPort: 15106, protocol: TCP}]
      env: [*podName, {name: WORKERS, value: "2"}]
      readinessProbe: {httpGet: {path: /ready, port: proxy}, periodSeconds: 5}
      securityContext: *confined
      volumeMounts: [&identity {name: identity, mountPath: /var/run/identity, readOnly: true}]
  volumes:
    - {name: settings, configMap: {name: cpload-none, optional: true}}
    - {name: scratch, emptyDir: {sizeLimit: 64Mi}}
    - {name: identity, secret: {secretName: cpload-none, optional: true}}

podNetwork:
  metadata:
    annotations:
      shape.cpload/network: '[{"name":"default","interface":"eth0","sandbox":"$(object.name)","mtu":1450,"default":true}]'

podStatus:
  status:
    startTime: &then "2025-01-01T00:00:00Z"
    conditions:
      - {type: PodReadyToStartContainers, status: "False", lastTransitionTime: *then}
      - {type: Initialized, status: "False", lastTransitionTime: *then, reason: ContainersNotInitialized,
         message: made by kubectl cpload and never started}
      - &unready {type: Ready, status: "False", lastTransitionTime: *then, reason: ContainersNotReady,
         message: made by kubectl cpload and never started}
      - {<<: *unready, type: ContainersReady}
    initContainerStatuses:
      - &waiting {name: prepare-network, image: *image, ready: false, started: false, restartCount: 0,
         imageID: "example.invalid/pause@sha256:5be0c1a97d3f48e2a6017c94db85f3e02c7a1d6b49f8035e7c2d91ab64f0e837",
         state: {waiting: {reason: PodInitializing}}}
      - {<<: *waiting, name: render-settings, volumeMounts: [*settings, *scratch]}
    containerStatuses:
      - {<<: *waiting, name: app, volumeMounts: [*settings, *scratch]}
      - {<<: *waiting, name: proxy, volumeMounts: [*identity]}

node:
  metadata:
    labels:
      shape.cpload/arch: amd64
      shape.cpload/os: linux
      shape.cpload/hostname: $(object.name)
      shape.cpload/instance-type: general-16x64
      shape.cpload/region: north-1
      shape.cpload/zone: north-1b
      shape.cpload/pool: general-purpose
      shape.cpload/capacity-type: on-demand
      shape.cpload/machine-image: linux-2025-01-01-containerd
    annotations:
      shape.cpload/volume-drivers: '{"disk.example.invalid":"$(object.name)","files.example.invalid":"$(object.name)"}'
  spec:
    taints: [{key: cpload/never, effect: NoSchedule}]

nodeNetwork:
  metadata:
    annotations:
      shape.cpload/network: '{"backend":"vxlan","device":"overlay0","mtu":1450,"peer":"$(object.name)"}'

# Its images are added in code. It has no room for a pod, so no scheduler gives it one.
nodeStatus:
  status:
    capacity: &room {cpu: "0", memory: "0", ephemeral-storage: "0", hugepages-1Gi: "0", hugepages-2Mi: "0", pods: "0"}
    allocatable: *room
    conditions:
      - &condition {type: MemoryPressure, status: "False", reason: KubeletHasSufficientMemory,
         message: made by kubectl cpload with no machine behind it, lastHeartbeatTime: *then, lastTransitionTime: *then}
      - {<<: *condition, type: DiskPressure, reason: KubeletHasNoDiskPressure}
      - {<<: *condition, type: PIDPressure, reason: KubeletHasSufficientPID}
      - {<<: *condition, type: Ready, reason: KubeletNotReady}
    nodeInfo:
      machineID: $(object.name)
      systemUUID: $(object.name)
      bootID: $(object.name)
      kernelVersion: 6.8.0-generic
      osImage: None (made by kubectl cpload)
      containerRuntimeVersion: none://0.0.0
      operatingSystem: linux
      architecture: amd64
