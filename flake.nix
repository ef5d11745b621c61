{
  description = "Measures how well AI writes TLA+ proofs";

  inputs.nixpkgs.url = "github:NixOS/nixpkgs/nixos-26.05";

  outputs =
    { self, nixpkgs }:
    let
      # The only Linux for which tlapm is released.
      system = "x86_64-linux";
      pkgs = nixpkgs.legacyPackages.${system};
      inherit (pkgs) lib;
      crate = (lib.importTOML ./Cargo.toml).package;

      buildProgram =
        env:
        pkgs.rustPlatform.buildRustPackage {
          pname = crate.name;
          inherit (crate) version;
          inherit env;
          src = lib.fileset.toSource {
            root = ./.;
            fileset = lib.fileset.unions [
              ./Cargo.lock
              ./Cargo.toml
              ./benchmarks
              ./sandbox-rootfs/pins.json
              ./src
              ./templates
              # Cargo refuses a manifest that declares a target whose file is absent.
              (lib.fileset.maybeMissing ./benches)
              (lib.fileset.maybeMissing ./tests)
            ];
          };
          cargoLock.lockFile = ./Cargo.lock;
          # The tests need a toolchain and user namespaces. `checks.starter` has both.
          doCheck = false;
          nativeBuildInputs = [ pkgs.installShellFiles ];
          postInstall = ''
            $out/bin/tlaps-bench man pages
            installManPage pages/*
            for shell in bash fish zsh; do
              $out/bin/tlaps-bench completions $shell >completions.$shell
              installShellCompletion --cmd tlaps-bench --$shell completions.$shell
            done
          '';
          meta = {
            inherit (crate) description;
            license = lib.licenses.mit;
            mainProgram = "tlaps-bench";
          };
        };
      program = buildProgram { };
      # In buildInputs, the static C library would also reach build scripts, which must link dynamically.
      static = buildProgram {
        RUSTFLAGS = "-C target-feature=+crt-static -L native=${pkgs.glibc.static}/lib";
      };

      releases = import ./sandbox-rootfs/releases.nix { inherit pkgs; };
      agents = import ./sandbox-rootfs/agents.nix { inherit pkgs; };
      rootfsWith =
        tlapm:
        import ./sandbox-rootfs {
          inherit pkgs tlapm;
          inherit (releases) sany community apalache;
        };
      rootfs = rootfsWith releases.tlapm;
      rootfs-4600b24 = rootfsWith releases.tlapm-4600b24;

      benchWith =
        rootfs: layers:
        import ./sandbox-rootfs/bench.nix {
          inherit pkgs program;
          inherit rootfs layers;
        };
      layers = map (name: "path:${self}#agent-${name}") (lib.attrNames agents);
      benches = {
        bench = benchWith rootfs layers;
        bench-4600b24 = benchWith rootfs-4600b24 layers;
        bench-no-agents = benchWith rootfs [ ];
      };

      rootfs-tarball = pkgs.runCommand "tlaps-bench-rootfs.tar.zst" { } ''
        HOME=$TMPDIR ${lib.getExe program} toolchain export --toolchain ${rootfs} -o archive
        mv archive $out
      '';
    in
    {
      apps.${system} = lib.mapAttrs (_: bench: {
        type = "app";
        program = lib.getExe bench;
        meta = { inherit (crate) description; };
      }) (benches // { default = benches.bench; });

      packages.${system} = {
        default = program;
        inherit static rootfs-tarball;
        inherit rootfs rootfs-4600b24;
      }
      // benches
      // lib.mapAttrs' (name: lib.nameValuePair "agent-${name}") agents;

      checks.${system} = {
        starter = pkgs.runCommand "tlaps-bench-starter" { nativeBuildInputs = [ pkgs.jq ]; } ''
          export HOME=$TMPDIR
          bench=${lib.getExe benches.bench-no-agents}
          for mode in proof-completion proof-from-scratch; do
            $bench --suite starter --mode $mode --backend reference --output-dir $mode
            $bench score --json $mode | jq --exit-status '.[0] | .tasks > 0 and .passed == .tasks'
          done
          touch $out
        '';

        # The runner names the releases that its event parsers were tested with.
        agent-versions = pkgs.runCommand "tlaps-bench-agent-versions" { } ''
          for version in ${toString (lib.mapAttrsToList (_: layer: layer.version) agents)}; do
            grep -qF "\"$version\"" ${./src/agent/install.rs} || {
              echo "agents.json pins $version, which src/agent/install.rs does not name" >&2
              exit 1
            }
          done
          touch $out
        '';
      };

      devShells.${system}.default = pkgs.mkShell {
        packages = with pkgs; [
          actionlint
          cargo
          clippy
          curl
          deadnix
          gitMinimal
          jdk21_headless
          nixfmt
          openssh
          rustc
          rustfmt
          shellcheck
          statix
          util-linux
          zstd
        ];
        TLAPS_BENCH_TOOLCHAIN = rootfs;
        # Debug builds compile C without optimisation, which _FORTIFY_SOURCE rejects.
        hardeningDisable = [ "fortify" ];
      };

      formatter.${system} = pkgs.nixfmt;
    };
}
