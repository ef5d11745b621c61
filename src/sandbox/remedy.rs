//! Why this machine allows no sandbox, and what would make it.

use std::fs;
use std::path::Path;

pub(crate) const NO_NAMESPACES: &str = "cannot create namespaces";
pub(crate) const NO_PROC: &str = "cannot mount /proc";

const DOCKER_FLAGS: &str =
    "--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined";

pub(crate) fn ask_for(setting: &str) -> String {
    format!("Ask the administrator for `sysctl -w {setting}`.")
}

/// `failure` is how the sandbox failed, and `program` is this program's file.
pub(crate) fn remedy(failure: &str, proc: &Path, program: &Path) -> String {
    let read = |file: &str| fs::read_to_string(proc.join(file)).unwrap_or_default();
    let is = |setting: &str, value: &str| read(&format!("sys/{setting}")).trim() == value;
    let has_filter = read("self/status").lines().any(|line| line.split_whitespace().eq(["Seccomp:", "2"]));
    let is_unconfined = matches!(read("self/attr/current").trim(), "" | "unconfined");
    let in_a_container = |cause: &str| {
        format!("{cause} Start Docker's container with `{DOCKER_FLAGS}`, or Podman's with `--security-opt unmask=ALL`.")
    };
    // A container shares its host's settings, so they are blamed only for the failure that each would cause.
    if is("user/max_user_namespaces", "0") {
        format!("User namespaces are switched off. {}", ask_for("user.max_user_namespaces=15000"))
    } else if is("kernel/unprivileged_userns_clone", "0") {
        format!("User namespaces are for root only. {}", ask_for("kernel.unprivileged_userns_clone=1"))
    } else if failure.contains(NO_NAMESPACES) && has_filter {
        in_a_container("A seccomp filter, such as a container's, forbids them.")
    } else if failure.contains(NO_PROC) {
        in_a_container("Parts of /proc are masked, as in a container.")
    } else if is("kernel/apparmor_restrict_unprivileged_userns", "1") && is_unconfined {
        format!(
            "AppArmor restricts user namespaces. Ask the administrator to save this as /etc/apparmor.d/tlaps-bench and run \
             `apparmor_parser -r /etc/apparmor.d/tlaps-bench`:\n\n\
             abi <abi/4.0>,\nprofile tlaps-bench \"{}\" flags=(unconfined) {{\n  userns,\n}}\n",
            every_build_of(program)
        )
    } else {
        in_a_container("A container's or a chroot's rules may forbid it.")
    }
}

/// An AppArmor pattern for `program` that still matches after a rebuild.
fn every_build_of(program: &Path) -> String {
    let escaped = |path: &Path| {
        let escape = |c: char| "*?[]{}^\"\\@".contains(c).then_some('\\').into_iter().chain([c]);
        path.to_string_lossy().chars().flat_map(escape).collect::<String>()
    };
    if program.starts_with("/nix/store") {
        return "/nix/store/*-tlaps-bench-*/bin/tlaps-bench".into();
    }
    // Cargo marks its build folder, whose tests start sandboxes too.
    let build_folder = program.ancestors().find(|folder| folder.join("CACHEDIR.TAG").exists());
    build_folder.map_or_else(|| escaped(program), |folder| format!("{}/**", escaped(folder)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::files::write_file;

    const APPARMOR: (&str, &str) = ("sys/kernel/apparmor_restrict_unprivileged_userns", "1\n");
    const FILTERED: (&str, &str) = ("self/status", "Name:\tbench\nSeccomp:\t2\n");

    fn advice(failure: &str, files: &[(&str, &str)], program: &Path) -> String {
        let proc = tempfile::tempdir().unwrap();
        files.iter().for_each(|(file, text)| write_file(&proc.path().join(file), text).unwrap());
        remedy(failure, proc.path(), program)
    }

    #[test]
    fn each_cause_gets_its_own_remedy() {
        let cases = [
            (NO_NAMESPACES, &[("sys/user/max_user_namespaces", "0\n")][..], "user.max_user_namespaces=15000"),
            (NO_NAMESPACES, &[("sys/kernel/unprivileged_userns_clone", "0\n")], "kernel.unprivileged_userns_clone=1"),
            ("cannot write uid_map", &[APPARMOR, FILTERED], "  userns,\n"),
            (NO_NAMESPACES, &[APPARMOR, FILTERED], "A seccomp filter"),
            (NO_PROC, &[APPARMOR], "are masked"),
            ("cannot make mounts private", &[APPARMOR, ("self/attr/current", "docker-default (enforce)")], "container"),
        ];
        for (failure, files, expected) in cases {
            assert!(advice(failure, files, Path::new("/bin/bench")).contains(expected), "{expected}");
        }
    }

    #[test]
    fn the_profile_survives_a_rebuild() {
        let profile = |program: &Path| advice("cannot write uid_map", &[APPARMOR], program);
        let in_store = |hash: &str| profile(Path::new(&format!("/nix/store/{hash}-tlaps-bench-0.1.0/bin/tlaps-bench")));
        assert_eq!(in_store("aaaa"), in_store("bbbb"));
        let target = tempfile::tempdir().unwrap();
        write_file(&target.path().join("CACHEDIR.TAG"), "").unwrap();
        let built = |file: &str| profile(&target.path().join(file));
        assert_eq!(built("release/tlaps-bench"), built("debug/deps/product-1234"));
    }
}
