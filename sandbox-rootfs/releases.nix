# Each release in pins.json, which `tlaps-bench toolchain fetch` reads too.
# A pin with `sha256` gives the file. Any other gives its `folder` of the unpacked archive.
{ pkgs }:
let
  inherit (pkgs) lib;

  # These files are free software, and must not need `allowUnfree` whatever nixpkgs assumes.
  requireFile =
    arguments: (pkgs.requireFile arguments).overrideAttrs { meta.license = lib.licenses.free; };

  urlsOf = pin: if pin.url or null == null then [ ] else lib.toList pin.url;

  file =
    label: pin:
    let
      urls = urlsOf pin;
      # `nix-store --add-fixed` names a store path after the file, so these names must agree.
      name = lib.strings.sanitizeDerivationName (
        pin.file or (if urls == [ ] then label else baseNameOf (lib.head urls))
      );
    in
    if urls == [ ] then
      requireFile {
        inherit name;
        inherit (pin) sha256;
        message = ''
          The pin of ${label} ${pin.version} has no URL. Find the file whose SHA-256 is
          ${pin.sha256}, name it ${name}, and run:
            nix-store --add-fixed sha256 ${name}
        '';
      }
    else
      pkgs.fetchurl {
        inherit name urls;
        inherit (pin) sha256;
      };

  folder =
    label: pin:
    let
      urls = urlsOf pin;
      # `toolchain pin` records a tree digest, which Nix cannot check.
      hash =
        pin.narHash or (throw ''
          The pin of ${label} in sandbox-rootfs/pins.json has no "narHash". Add the hash from:
            nix store prefetch-file --unpack ${if urls == [ ] then "file:///ARCHIVE" else lib.head urls}
        '');
      unpacked =
        if urls == [ ] then
          requireFile {
            name = label;
            inherit hash;
            hashMode = "recursive";
            message = ''
              The pin of ${label} ${pin.version} has no URL. Unpack it as ${label}/, and run:
                nix-store --add-fixed --recursive sha256 ${label}
            '';
          }
        else
          pkgs.fetchzip { inherit urls hash; };
    in
    "${unpacked}/${pin.folder or ""}";
in
lib.mapAttrs (label: pin: (if pin ? sha256 then file else folder) label pin) (
  lib.importJSON ./pins.json
)
