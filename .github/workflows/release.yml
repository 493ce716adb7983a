# The first listing in krew's index is a pull request that adds the release's cpload.yaml to kubernetes-sigs/krew-index.
# Once that is merged, set the repository variable LISTED_IN_KREW_INDEX to true. The workflow then has krew-release-bot
# propose each later release. A fork must change the addresses in .krew.yaml.
name: release

on:
  push:
    tags: ["v*.*.*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml

  release:
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache: false
      - run: make dist VERSION="$GITHUB_REF_NAME"
      - name: Publish the archives, their checksums and the manifest
        env:
          GH_TOKEN: ${{ github.token }}
          PRERELEASE: ${{ contains(github.ref_name, '-') }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes --prerelease="$PRERELEASE"
      # The bot can only update a plugin that the index already lists.
      - name: Propose the version to krew's index
        if: vars.LISTED_IN_KREW_INDEX == 'true' && !contains(github.ref_name, '-')
        uses: rajatjindal/krew-release-bot@v0.0.50
