apiVersion: cpload/v1
kind: CoreConfig
metadata:
  name: none
  description: No flow control; every request is served at once
spec:
  flowControl:
    mode: none
