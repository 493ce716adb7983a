# A tenant. No scheduler runs, so its pods stay Pending. The workloads that are idle or gated are those whose copies a run accepts.
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {team: shop}}
---
apiVersion: v1
kind: List
items:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: owner, namespace: shop}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
    subjects: [{kind: User, name: tenant}]
  - apiVersion: v1
    kind: LimitRange
    metadata: {name: defaults, namespace: shop}
    spec:
      limits:
        - {type: Container, min: {cpu: 2m}, defaultRequest: {cpu: 100m, memory: 128Mi}, default: {cpu: 200m, memory: 256Mi}}
  - apiVersion: v1
    kind: ResourceQuota
    metadata: {name: room, namespace: shop}
    spec:
      hard: {requests.cpu: 4200m, limits.cpu: "8", requests.memory: 8Gi, pods: "400", count/configmaps: "1000"}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: shop, labels: {app: web}}, data: {colour: red}}
  - {apiVersion: v1, kind: Secret, metadata: {name: keys, namespace: shop, labels: {app: web}}, stringData: {key: value}}
  - {apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: leader, namespace: shop}, spec: {holderIdentity: web}}
  - apiVersion: v1
    kind: Service
    metadata: {name: web, namespace: shop}
    spec: {selector: {app: web}, ports: [{port: 80}]}
  - apiVersion: v1
    kind: Service
    metadata: {name: db, namespace: shop}
    spec: {clusterIP: None, selector: {app: db}, ports: [{port: 5432}]}
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: web, namespace: shop}
    spec: {maxUnavailable: 1, selector: {matchExpressions: [{key: app, operator: In, values: [web, queued]}]}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, namespace: shop}
    spec:
      replicas: 2
      progressDeadlineSeconds: 86400
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec: {containers: [{name: main, image: example.invalid/web:0}]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: queued, namespace: shop}
    spec:
      progressDeadlineSeconds: 86400
      selector: {matchLabels: {app: queued}}
      template:
        metadata: {labels: {app: queued}}
        spec: {schedulingGates: [{name: example.invalid/queue}], containers: [{name: main, image: example.invalid/queued}]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: idle, namespace: shop}
    spec:
      replicas: 0
      revisionHistoryLimit: 5
      selector: {matchExpressions: [{key: idle, operator: Exists}]}
      template:
        metadata: {labels: {idle: "yes"}}
        spec: &pod {containers: [{name: main, image: example.invalid/idle}]}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: db, namespace: shop}
    spec:
      replicas: 0
      revisionHistoryLimit: 1
      serviceName: db
      selector: {matchLabels: {app: db}}
      template: {metadata: {labels: {app: db}}, spec: *pod}
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: agent, namespace: shop}
    spec:
      revisionHistoryLimit: 1
      selector: {matchLabels: {app: agent}}
      template: {metadata: {labels: {app: agent}}, spec: *pod}
  - apiVersion: v1
    kind: ReplicationController
    metadata: {name: old, namespace: shop}
    spec: {replicas: 0, template: {metadata: {labels: {app: old}}, spec: *pod}}
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: report, namespace: shop, labels: {kueue.x-k8s.io/queue-name: batch}}
    spec: &job
      suspend: true
      template: {spec: {restartPolicy: Never, containers: [{name: main, image: example.invalid/report}]}}
  - apiVersion: batch/v1
    kind: CronJob
    metadata: {name: nightly, namespace: shop}
    spec: {suspend: true, schedule: "0 3 * * *", jobTemplate: {spec: *job}}
