# One layer for each agent CLI in agents.json: its maker's npm package for this platform, unpatched.
# The runner binds a layer beside the rootfs, so a new CLI changes neither it nor its digest.
{ pkgs }:
let
  inherit (pkgs) lib;

  layer =
    name: pin:
    let
      # npm hands over the published tarball as it is, from whichever registry the builder is set to use.
      fetcher = {
        nativeBuildInputs = [
          pkgs.nodejs
          pkgs.cacert
        ];
        outputHash = pin.hash;
        impureEnvVars = [
          "https_proxy"
          "no_proxy"
          "NPM_CONFIG_REGISTRY"
        ];
      };
      package = pkgs.runCommand "${name}-${pin.version}.tgz" fetcher ''
        HOME=$TMPDIR npm pack --ignore-scripts ${pin.package}
        mv ./*.tgz $out
      '';
    in
    pkgs.runCommand "tlaps-bench-agent-${name}-${pin.version}" { inherit (pin) version; } ''
      mkdir -p $out/bin $out/package
      tar -xzf ${package} -C $out/package --strip-components=1 --no-same-owner
      chmod +x $out/package/${pin.program}
      ln -s ../package/${pin.program} $out/bin/${name}
    '';
in
lib.mapAttrs layer (lib.importJSON ./agents.json)
