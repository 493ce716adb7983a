version: "2"

run:
  build-tags: [e2e, soak, bench]

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        profiles:
          files: ["${config-path}/profiles/**"]
          deny:
            - {pkg: github.com/cpload/kubectl-cpload/load, desc: load imports profiles}
            - {pkg: github.com/cpload/kubectl-cpload/bench, desc: bench imports profiles}
        load:
          files: ["${config-path}/load/**"]
          deny:
            - {pkg: github.com/cpload/kubectl-cpload/bench, desc: bench imports load}
        generator:
          files: ["${config-path}/profiles/**", "${config-path}/load/**", "${config-path}/bench/**", "${config-path}/bench/report/**"]
          deny:
            - {pkg: github.com/cpload/kubectl-cpload/core, desc: the generator knows its target only as a rest.Config}
            - {pkg: github.com/cpload/kubectl-cpload/internal/cli, desc: the command line sits on top}
            - {pkg: k8s.io/apiserver, desc: the generator must not link a server}
            - {pkg: go.etcd.io, desc: the generator must not link a server}
        core:
          files: ["${config-path}/core/**"]
          deny:
            - {pkg: github.com/cpload/kubectl-cpload/load, desc: load meets core only in internal/cli}
            - {pkg: github.com/cpload/kubectl-cpload/bench, desc: load meets core only in internal/cli}
            - {pkg: github.com/cpload/kubectl-cpload/bench/report, desc: load meets core only in internal/cli}
            - {pkg: github.com/cpload/kubectl-cpload/internal/cli, desc: the command line sits on top}
        command-line:
          files: ["$all", "!${config-path}/internal/cli/**"]
          deny:
            - {pkg: github.com/spf13/cobra, desc: only internal/cli knows the command line}
            - {pkg: k8s.io/cli-runtime, desc: only internal/cli knows the command line}
  exclusions:
    rules:
      - linters: [errcheck]
        text: 'Error return value of `(fmt\.Fprint(f|ln)?|.*\.Close)` is not checked'

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/cpload/kubectl-cpload]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
