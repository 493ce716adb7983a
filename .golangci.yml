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
      # Imports run one way: cli, runner, then report, workers and load, then bench, load/result, profiles.
      rules:
        profiles:
          files: ["${config-path}/profiles/**"]
          deny:
            - {pkg: github.com/cpload/kubectl-cpload/load, desc: imports run one way}
            - {pkg: github.com/cpload/kubectl-cpload/bench, desc: imports run one way}
        shared:
          files: ["${config-path}/internal/**", "!${config-path}/internal/kube/*_test.go"]
          deny:
            - {pkg: github.com/cpload/kubectl-cpload/load$, desc: internal holds only what several layers share}
            - {pkg: github.com/cpload/kubectl-cpload/bench, desc: internal holds only what several layers share}
            - {pkg: github.com/cpload/kubectl-cpload/core, desc: internal holds only what several layers share}
        workers:
          files: ["${config-path}/bench/runner/internal/workers/**"]
          deny:
            - {pkg: github.com/cpload/kubectl-cpload/bench$, desc: workers send load and judge nothing}
            - {pkg: github.com/cpload/kubectl-cpload/bench/report, desc: workers send load and judge nothing}
        result:
          files: ["${config-path}/load/result/**"]
          deny:
            - {pkg: github.com/cpload/kubectl-cpload/load$, desc: imports run one way}
            - {pkg: github.com/cpload/kubectl-cpload/load/internal, desc: imports run one way}
        no-client:
          files: ["${config-path}/profiles/**", "${config-path}/load/result/**", "${config-path}/bench/*.go", "${config-path}/bench/report/**"]
          deny:
            - {pkg: k8s.io/client-go, desc: reading and judging a result needs no Kubernetes client}
            - {pkg: github.com/cpload/kubectl-cpload/internal/kube, desc: reading and judging a result needs no Kubernetes client}
            - {pkg: github.com/cpload/kubectl-cpload/load$, desc: imports run one way}
            - {pkg: github.com/cpload/kubectl-cpload/bench/runner, desc: imports run one way}
        bench:
          files: ["${config-path}/bench/*.go"]
          deny:
            - {pkg: github.com/cpload/kubectl-cpload/bench/report, desc: imports run one way}
        load:
          files: ["${config-path}/load/**", "${config-path}/internal/kube/**"]
          deny:
            - {pkg: github.com/cpload/kubectl-cpload/bench, desc: imports run one way}
        below-load:
          files: ["${config-path}/load/internal/**", "${config-path}/internal/kube/**"]
          deny:
            - {pkg: github.com/cpload/kubectl-cpload/load$, desc: load is a facade over these}
        h2:
          files: ["${config-path}/load/internal/client/h2/**"]
          deny:
            - {pkg: k8s.io, desc: the HTTP/2 client knows nothing of Kubernetes}
        generator:
          files: ["${config-path}/profiles/**", "${config-path}/load/**", "${config-path}/bench/**", "${config-path}/internal/kube/**", "!${config-path}/bench/runner/oncore/**", "!${config-path}/bench/runner/*_test.go", "!${config-path}/internal/kube/*_test.go"]
          deny:
            - {pkg: github.com/cpload/kubectl-cpload/core, desc: load meets core only in bench/runner/oncore}
            - {pkg: k8s.io/apiserver, desc: the generator must not link a server}
            - {pkg: go.etcd.io, desc: the generator must not link a server}
        core:
          files: ["${config-path}/core/**"]
          deny:
            - {pkg: github.com/cpload/kubectl-cpload/load, desc: load meets core only in bench/runner/oncore}
            - {pkg: github.com/cpload/kubectl-cpload/bench, desc: load meets core only in bench/runner/oncore}
        command-line:
          files: ["$all", "!${config-path}/cmd/**"]
          deny:
            - {pkg: github.com/spf13/cobra, desc: only cmd knows the command line}
            - {pkg: k8s.io/cli-runtime, desc: only cmd knows the command line}
  exclusions:
    rules:
      - linters: [errcheck]
        text: 'Error return value of `(fmt\.Fprint(f|ln)?|.*\.Close)` is not checked'

formatters:
  enable: [gofmt, gci]
  settings:
    gci:
      sections: [standard, default, localmodule]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
