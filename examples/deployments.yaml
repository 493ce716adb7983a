# How long does a Deployment take to become Available?
# Its pods really run, so a cluster needs --allow-unsafe.
apiVersion: cpload/v1
kind: LoadProfile
metadata: {name: deployments}
spec:
  params: {replicas: 2, image: registry.k8s.io/pause:3.10}
  duration: 10s
  objects:
    - name: apps
      count: 0
      template:
        apiVersion: apps/v1
        kind: Deployment
        spec:
          replicas: $(params.replicas)
          template:
            spec:
              terminationGracePeriodSeconds: 0
              containers: [{name: app, image: $(params.image)}]
      await:
        - {name: available, for: condition=Available, timeout: 1m}
  clients:
    - {name: users, rate: 2, arrivals: uniform, requests: [{verb: create, objects: apps}]}
  thresholds:
    - {objects: apps, timing: available, p90: 10s}
