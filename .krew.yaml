apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: cpload
spec:
  version: {{ .TagName }}
  homepage: https://github.com/cpload/kubectl-cpload
  shortDescription: Load-test and benchmark control planes
  description: |
    Sends read, mutating and watch traffic through client QPS and burst limits,
    at a cluster or at a small API server inside the plugin. Reports latency
    histograms and every rejection by its cause, compares runs, and searches
    for the highest load that a control plane sustains.
  caveats: |
    The load is real, and can slow a cluster for everyone on it. The plugin
    shows its plan and asks first. To try it without a cluster:
      kubectl cpload run --target core
  platforms:
  - selector:
      matchLabels:
        os: linux
        arch: amd64
    {{ addURIAndSha "https://github.com/cpload/kubectl-cpload/releases/download/{{ .TagName }}/kubectl-cpload_{{ .TagName }}_linux_amd64.tar.gz" .TagName }}
    bin: kubectl-cpload
  - selector:
      matchLabels:
        os: linux
        arch: arm64
    {{ addURIAndSha "https://github.com/cpload/kubectl-cpload/releases/download/{{ .TagName }}/kubectl-cpload_{{ .TagName }}_linux_arm64.tar.gz" .TagName }}
    bin: kubectl-cpload
  - selector:
      matchLabels:
        os: darwin
        arch: amd64
    {{ addURIAndSha "https://github.com/cpload/kubectl-cpload/releases/download/{{ .TagName }}/kubectl-cpload_{{ .TagName }}_darwin_amd64.tar.gz" .TagName }}
    bin: kubectl-cpload
  - selector:
      matchLabels:
        os: darwin
        arch: arm64
    {{ addURIAndSha "https://github.com/cpload/kubectl-cpload/releases/download/{{ .TagName }}/kubectl-cpload_{{ .TagName }}_darwin_arm64.tar.gz" .TagName }}
    bin: kubectl-cpload
  - selector:
      matchLabels:
        os: windows
        arch: amd64
    {{ addURIAndSha "https://github.com/cpload/kubectl-cpload/releases/download/{{ .TagName }}/kubectl-cpload_{{ .TagName }}_windows_amd64.zip" .TagName }}
    bin: kubectl-cpload.exe
