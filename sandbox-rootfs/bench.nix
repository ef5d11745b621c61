# `tlaps-bench` with a rootfs. Flags with no subcommand mean `run`.
{
  pkgs,
  program,
  rootfs,
  # Flake outputs, as text: the runner builds the one that its backend needs, and no other.
  layers,
}:
let
  inherit (pkgs) lib;
in
pkgs.writeShellScriptBin "bench" ''
  export TLAPS_BENCH_TOOLCHAIN="''${TLAPS_BENCH_TOOLCHAIN:-${rootfs}}"
  export TLAPS_BENCH_LAYERS=${lib.escapeShellArg (toString layers)}
  case "''${1-}" in
    -h | --help | -V | --version) ;;
    -*) set -- run "$@" ;;
  esac
  exec ${lib.getExe program} "$@"
''
