# A tenant whose quota counts what controllers make, and has too little room for a revision for every patch.
{apiVersion: v1, kind: Namespace, metadata: {name: q-rollouts}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: q, namespace: q-rollouts}
spec:
  hard:
    count/replicasets.apps: "30"
    count/controllerrevisions.apps: "60"
    count/services: "60"
    count/endpoints: "60"
    count/endpointslices.discovery.k8s.io: "60"
    count/jobs.batch: "10"
    count/pods: "10"
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: q-rollouts}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: example.invalid/web:0}]}}
