# Idle watchers, whose objects never change, while other objects of the same
# resource churn. When a watch times out, it resumes from the last version that it
# saw. Bookmarks keep that fresh. Without them it drops out of the server's
# history, and every watcher gets a 410 and lists again, all at once. Compare the
# two groups' expired watches and bytes.
#
# The core's history holds 1,000 events, which is 5 s of this churn.
# kube-apiserver keeps at least 75 s of history, so there the 410s take a longer
# run, such as --duration 5m.
apiVersion: cpload/v1
kind: LoadProfile
metadata:
  name: relist-storm
  description: Idle watchers with and without bookmarks, while churn expires the history
spec:
  params:                     # change one with --set NAME=VALUE
    objects: 100
    size: 1Ki
    watchers: 20              # in each group
    user: ""                  # to impersonate; {n} in it is the client's number
    group: ""
  namespaces: 1
  objects:
    - {name: idle, resource: configmaps, count: $(params.objects), size: $(params.size)}
    - {name: busy, resource: configmaps, count: 50, size: 128}
  duration: 15s
  clients:
    - name: churn
      as: &identity {user: $(params.user), groups: [$(params.group)]}
      count: 2
      qps: -1                   # no client-side limit
      rate: 200
      arrivals: uniform
      requests:
        - {verb: patch, objects: busy}
    - name: bookmarks
      as: *identity
      count: $(params.watchers)
      watches:                  # an informer's timeout is 5 to 10 minutes
        - {objects: idle, timeout: 4s}
    - name: no-bookmarks
      as: *identity
      count: $(params.watchers)
      watches:
        - {objects: idle, timeout: 4s, bookmarks: false}
  thresholds:                   # the exit code is 3 if one is broken
    - {failed: 1%}
