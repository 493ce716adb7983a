apiVersion: cpload/v1
kind: LoadProfile
spec:
  params: {pw: changeme, key: LEAK6env, grace: 1}
  namespaceAnnotations: {note: LEAK3cr-password}
  duration: 300ms
  objects:
    - name: creds
      template:
        apiVersion: v1
        kind: Secret
        metadata: {annotations: {kapp.k14s.io/original: '{"stringData":{"password":"LEAK1kapp"}}'}}
        stringData: {password: LEAK2secretdata}
    - {name: settings, template: {apiVersion: v1, kind: ConfigMap, data: {url: "postgres://app:$(params.pw)@db/app?a=<é>&b"}}}
    - name: pods
      template:
        apiVersion: v1
        kind: Pod
        spec:
          terminationGracePeriodSeconds: $(params.grace)
          activeDeadlineSeconds: 1e6
          containers: [{name: c, image: x, args: [--token=LEAK5arg-token], env: [{name: KEY, value: $(params.key)}]}]
  clients:
    - name: users
      qps: -1
      rate: 20
      arrivals: uniform
      requests:
        - {verb: patch, objects: creds, body: {stringData: {revision: r$(write.number)}}}
        - {verb: patch, objects: settings, patchType: json, body: [{op: add, path: /data/b, value: LEAK3cr-password}]}
