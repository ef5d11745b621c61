# Everything that a sandbox sees, as one folder with its own copy of the store paths that it needs.
#
# The releases are not patched, so that the toolchain's digest is the same as after
# `tlaps-bench toolchain fetch`. They find their loader in /lib64, and their libraries in /opt/lib,
# which the runner puts on LD_LIBRARY_PATH.
{
  pkgs,
  # A release's .tar.gz.
  tlapm,
  # tla2tools.jar, which has TLC too.
  sany,
  # A folder of modules.
  community,
  # A release's .tgz.
  apalache,
}:
let
  inherit (pkgs) lib;

  java = pkgs.jdk21_headless;
  shell = lib.getBin pkgs.dash;

  # Isabelle's launcher needs bash, coreutils and hostname, and tlapm needs ps. The rest is for
  # agents. Where two packages have a program of the same name, the later one's is used.
  tools = map lib.getBin (
    with pkgs;
    [
      procps
      bashInteractive
      coreutils
      curl
      diffutils
      findutils
      gawk
      gitMinimal
      gnugrep
      gnumake
      gnupatch
      gnused
      gnutar
      gzip
      hostname
      jq
      less
      python3
      ripgrep
      which
    ]
  );

  # For programs built elsewhere: the provers, Isabelle's own JDK and Poly/ML, and agent CLIs.
  libraries = map lib.getLib (
    with pkgs;
    [
      glibc
      gmp
      stdenv.cc.cc
      zlib
    ]
  );

  closure = pkgs.writeClosure (
    tools
    ++ libraries
    ++ [
      java
      shell
    ]
  );
in
pkgs.runCommand "tlaps-bench-rootfs" { } ''
  mkdir -p $out/{etc/ssl/certs,lib64,nix/store,usr/bin}
  mkdir -p $out/opt/{apalache,community,lib,sany/lib,tlapm}
  cd $out

  # The host's store is never bound into a sandbox: it may hold a suite's human proofs.
  xargs cp -a -t nix/store <${closure}

  tar -xzf ${tlapm} -C opt/tlapm --strip-components=1 --no-same-owner
  # The rest of a release is not needed, and may hold examples with their proofs.
  find opt/tlapm -mindepth 1 -maxdepth 3 -regextype posix-extended \
    ! -regex 'opt/tlapm/(bin(/tlapm)?|lib(/tlapm(/backends|/stdlib)?)?)' -prune -exec rm -r {} +
  tar -xzf ${apalache} -C opt/apalache --strip-components=1 --no-same-owner
  cp ${sany} opt/sany/lib/tla2tools.jar
  cp -r --no-preserve=mode ${community}/. opt/community
  # Relative, so that it also resolves from outside on a machine with no Nix.
  ln -s ..${java.home} opt/java

  for package in ${toString tools}; do
    ln -sf -t usr/bin $package/bin/*
  done
  ln -sf ${shell}/bin/dash usr/bin/sh
  ln -s usr/bin bin

  for package in ${toString libraries}; do
    ln -sf -t opt/lib $package/lib/*.so.*
  done
  loader=${lib.getLib pkgs.glibc}/lib/ld-linux-x86-64.so.2
  ln -s $loader lib64/

  cp -r --no-preserve=mode ${./skeleton}/. .
  cp ${pkgs.cacert}/etc/ssl/certs/ca-bundle.crt etc/ssl/certs/ca-certificates.crt

  # A release that needs another library, or a newer one, fails here and not in someone's run.
  test -x opt/tlapm/bin/tlapm
  test -d opt/tlapm/lib/tlapm/stdlib
  backends=opt/tlapm/lib/tlapm/backends
  shopt -s nullglob
  for program in opt/tlapm/bin/tlapm $backends/bin/* $backends/Isabelle*/{poly,contrib/polyml*/x86_64*-linux}/pol[y]; do
    if $loader --verify $program; then
      $loader --inhibit-cache --library-path $out/opt/lib --list $program >/dev/null
    fi
  done
''
