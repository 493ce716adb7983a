# Two controllers disagree about one field, and each puts it back as soon as it
# sees the other's value. Nothing fails, and nobody else changes anything, yet
# both write as fast as their token buckets allow. Look at the flips a second,
# and at the managers, whose names come from the objects' managedFields.
# With "force: false" the first writer keeps the field, and the other gets conflicts.
apiVersion: cpload/v1
kind: LoadProfile
metadata:
  name: field-fight
  description: Two writers that keep undoing each other's change to a field
spec:
  params:                     # change one with --set NAME=VALUE
    objects: 5
    size: 512
    clients: 2
    user: ""                  # to impersonate; {n} in it is the client's number
    group: ""
  objects:
    - {name: contested, resource: configmaps, count: $(params.objects), size: $(params.size)}
  duration: 10s
  clients:
    - name: rivals
      as: {user: $(params.user), groups: [$(params.group)]}
      count: $(params.clients)
      qps: 20                   # all that bounds the fight
      burst: 30
      fight: {objects: contested, verb: apply, force: true}
  thresholds:                   # the exit code is 3 if one is broken
    - {failed: 1%}
