# Builds the flake from the real nixpkgs and the pinned releases, which needs a network.
name: Nix

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  flake:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Make room for several copies of Isabelle
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet

      - name: Allow user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0

      - uses: cachix/install-nix-action@v31
        with:
          github_access_token: ${{ secrets.GITHUB_TOKEN }}

      - name: Lint
        run: nix develop --no-update-lock-file --command .ci/nix

      - name: Evaluate every output, and pass the starter suite
        run: nix flake check --print-build-logs

      - name: Pass the tests
        run: nix develop --no-update-lock-file --command cargo test

      - name: Build the rootfs twice
        run: |
          nix build --no-link .#rootfs
          nix build --no-link --rebuild .#rootfs

      - name: Prove an obligation with each prover, Isabelle included
        run: |
          nix run .#bench -- toolchain show | grep isabelle
          nix run .#bench -- doctor

      - name: Grade with the static binary and the archive
        run: |
          nix build .#static --out-link static
          nix build .#rootfs-tarball --out-link rootfs.tar.zst
          file -L static/bin/tlaps-bench | grep -E 'static(ally|-pie) linked'
          static/bin/tlaps-bench toolchain import rootfs.tar.zst | grep ^Digest >imported
          nix run .#bench -- toolchain show | grep ^Digest | diff - imported
          static/bin/tlaps-bench run --suite starter --backend reference --output-dir results
          static/bin/tlaps-bench score --json results | jq --exit-status '.[0] | .tasks > 0 and .passed == .tasks'
