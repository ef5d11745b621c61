# `tlaps-bench` with a rootfs and agent layers. Flags with no subcommand mean `run`.
{
  pkgs,
  program,
  rootfs,
  layers,
}:
let
  inherit (pkgs) lib;
in
pkgs.writeShellScriptBin "bench" ''
  export TLAPS_BENCH_TOOLCHAIN="''${TLAPS_BENCH_TOOLCHAIN:-${rootfs}}"
  ${lib.optionalString (layers != [ ]) ''
    layers=${lib.makeBinPath layers}
    export TLAPS_BENCH_AGENTS="''${TLAPS_BENCH_AGENTS:+$TLAPS_BENCH_AGENTS:}$layers"
  ''}
  case "''${1-}" in
    -h | --help | -V | --version) ;;
    -*) set -- run "$@" ;;
  esac
  exec ${lib.getExe program} "$@"
''
