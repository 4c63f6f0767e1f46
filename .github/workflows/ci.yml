name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # The scripts install from Debian. The sandbox's tests and podman need namespaces of their own.
    container:
      image: debian:12
      options: --privileged --init --volume /var/lib/containers
    steps:
      - uses: actions/checkout@v5
      - run: .ci/run

  advisories:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: EmbarkStudios/cargo-deny-action@v2
        with:
          command: check advisories

  build:
    if: github.ref_type == 'tag'
    needs: [test, advisories]
    runs-on: ubuntu-24.04
    timeout-minutes: 150
    container:
      image: debian:12
      options: --privileged --init
    steps:
      - uses: actions/checkout@v5
      - name: Check that the tag is the package's version
        run: grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - name: Build the binary, the package and the images
        run: |
          binary=$(cross/build)
          image/build --binary "$binary" --url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
          cp "$binary" target/dist/aibox-aarch64
      - run: image/test
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: target/dist
          compression-level: 0

  release:
    needs: build
    runs-on: ubuntu-24.04-arm
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - name: Try the package on this machine
        # Ubuntu keeps user namespaces from programs that have no AppArmor profile.
        run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          sudo systemd/deb/test dist/*.deb
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes dist/*
