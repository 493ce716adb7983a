paths:
  examples/github/*.yml:
    ignore:
      # GitHub has this key, and actionlint v1.7.12 does not know it.
      - unexpected key "queue" for "concurrency" section
