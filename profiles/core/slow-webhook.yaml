apiVersion: cpload/v1
kind: CoreConfig
metadata:
  name: slow-webhook
  description: A validating webhook that adds 100 ms to each creation and update
spec:
  # A write keeps its seat while it waits for the webhook.
  webhooks:
    builtin:
    - name: slow
      type: validating
      delay: 100ms
