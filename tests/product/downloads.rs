//! Pinned downloads from a server on loopback, and toolchains as archives.

use std::io::Write;
use std::path::Path;

use serde_json::json;
use tlaps_bench::support::digest::Digest;
use tlaps_bench::support::files::files_under;

use crate::harness::{Bench, Output, shared};
use crate::model::{Server, respond};

crate::tests! {
    the_official_suite_is_downloaded_once_and_checked: Shared;
    a_suite_that_is_not_the_pinned_one_is_refused;
    a_cut_download_resumes_and_many_jobs_share_it: Program("java");
    an_altered_release_is_refused_and_can_be_pinned: Program("java");
    a_pin_falls_back_on_its_other_urls: Program("java");
    a_release_for_a_newer_system_is_not_downloaded: Program("java"), Program("getconf");
    an_exported_toolchain_is_the_same_toolchain: Toolchain;
}

/// As GitHub serves a repository: everything in one top folder.
fn tarball(folder: &Path) -> Vec<u8> {
    let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none()));
    tar.mode(tar::HeaderMode::Deterministic);
    tar.append_dir_all("top", folder).unwrap();
    tar.into_inner().unwrap().finish().unwrap()
}

fn serving(bytes: Vec<u8>) -> Server {
    Server::start(move |_, _, stream| respond(stream, 200, "", &bytes))
}

fn the_official_suite_is_downloaded_once_and_checked() {
    let server = serving(tarball(&shared("dataset")));
    let mut bench = Bench::new();
    bench.with_own_cache().set("TLAPS_BENCH_SUITE_URL", server.url());
    for _ in 0..2 {
        bench.run("list --suite official --filter GCD_GCD3").exits(0).says("Euclid/GCD_GCD3.tla");
    }
    assert_eq!(server.requests().len(), 1);
}

fn a_suite_that_is_not_the_pinned_one_is_refused() {
    let whole = tarball(&crate::harness::repository("benchmarks/starter"));
    for (bytes, complaint) in [(whole[..whole.len() / 2].to_vec(), "is damaged"), (whole, "not to the pinned")] {
        let (server, mut bench) = (serving(bytes), Bench::new());
        bench
            .with_own_cache()
            .set("TLAPS_BENCH_SUITE_URL", server.url())
            .run("list --suite official")
            .exits(1)
            .says(complaint)
            .says("--suite starter");
        assert!(
            files_under(&bench.path("cache"))
                .unwrap()
                .iter()
                .all(|file| file.extension().is_some_and(|extension| extension == "lock"))
        );
    }
}

/// Pins every part to a small stand-in that `url` serves, and gives that stand-in's archive.
fn pin_stand_ins(bench: &mut Bench) -> (Vec<u8>, impl Fn(&Bench, &str) + use<>) {
    for file in ["bin/tlapm", "lib/tlapm/backends/README", "lib/tlapm/stdlib/TLAPS.tla", "modules/Graphs.tla"] {
        bench.write(&format!("release/{file}"), file.repeat(5000));
    }
    bench.with_own_cache().set("TLAPS_BENCH_PINS", "pins.json");
    let archive = tarball(&bench.path("release"));
    let (hash, tree) = (Digest::of(&archive).hex(), Digest::of_tree(&bench.path("release/modules")).unwrap().hex());
    (archive, move |bench: &Bench, url: &str| {
        let file = |name: &str| json!({"version": "1", "url": format!("{url}/{name}"), "sha256": hash});
        let community = json!({"version": "1", "url": format!("{url}/community"), "tree": tree, "folder": "modules"});
        bench.write(
            "pins.json",
            json!({"tlapm": file("tlapm"), "sany": file("sany"), "apalache": file("apalache"), "community": community})
                .to_string(),
        );
    })
}

fn a_cut_download_resumes_and_many_jobs_share_it() {
    let mut bench = Bench::new();
    let (archive, pin_to) = pin_stand_ins(&mut bench);
    let server = Server::start(move |request, number, stream| {
        let from: usize = request.headers["range"].trim_start_matches("bytes=").trim_end_matches('-').parse().unwrap();
        if number == 0 {
            stream
                .write_all(
                    &[
                        format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", archive.len()).as_bytes(),
                        &archive[..100_000],
                    ]
                    .concat(),
                )
                .unwrap();
        } else {
            respond(stream, 206, "", &archive[from..]);
        }
    });
    pin_to(&bench, &server.url());
    let jobs: Vec<_> = (0..50).map(|_| bench.command("toolchain fetch", &[]).spawn().unwrap()).collect();
    let digests: std::collections::HashSet<_> =
        jobs.into_iter().map(|job| Output::from(job.wait_with_output().unwrap()).exits(0).outcome()).collect();
    let requests = server.requests();
    assert_eq!((digests.len(), requests.len(), requests[1].headers["range"].as_str()), (1, 5, "bytes=100000-"));
}

fn an_altered_release_is_refused_and_can_be_pinned() {
    let mut bench = Bench::new();
    let (_, pin_to) = pin_stand_ins(&mut bench);
    bench.write("release/bin/tlapm", "a newer release");
    let server = serving(tarball(&bench.path("release")));
    pin_to(&bench, &server.url());
    bench.run("toolchain fetch").exits(1).says("is not the pinned tlapm").says("toolchain pin tlapm");
    assert!(
        files_under(&bench.path("cache/releases"))
            .unwrap()
            .iter()
            .all(|file| file.extension().is_some_and(|extension| extension == "lock"))
    );
    for name in ["tlapm", "sany"] {
        bench.run(&format!("toolchain pin {name} {}", server.url())).exits(0);
    }
    bench.run("toolchain fetch").exits(0).says("agents will have no Apalache");
}

fn a_pin_falls_back_on_its_other_urls() {
    let mut bench = Bench::new();
    let (archive, pin_to) = pin_stand_ins(&mut bench);
    let gone = Server::start(|_, _, stream| respond(stream, 404, "", b""));
    let (moved, good) = (serving(b"a newer release".to_vec()), serving(archive));
    let with_urls = |urls: &[String]| {
        pin_to(&bench, &good.url());
        bench.write(
            "pins.json",
            bench.read("pins.json").replace(&format!("\"{}/tlapm\"", good.url()), &json!(urls).to_string()),
        );
        bench.run("toolchain fetch")
    };
    with_urls(&[gone.url(), moved.url()]).exits(1).says("404").says("is not the pinned tlapm");
    with_urls(&[gone.url(), moved.url(), good.url()]).exits(0);
    bench.run(&format!("toolchain pin sany {} {}", good.url(), gone.url())).exits(0);
    assert!(bench.read("pins.json").contains(&gone.url()));
}

fn a_release_for_a_newer_system_is_not_downloaded() {
    let mut bench = Bench::new();
    let (archive, pin_to) = pin_stand_ins(&mut bench);
    let server = serving(archive);
    pin_to(&bench, &server.url());
    bench.write("pins.json", bench.read("pins.json").replacen("\"version\"", "\"glibc\":\"2.100\",\"version\"", 1));
    bench.run("toolchain fetch").exits(1).says("needs glibc 2.100 or later").says("toolchain import");
    assert!(server.requests().is_empty());
}

fn an_exported_toolchain_is_the_same_toolchain() {
    let mut bench = Bench::new();
    let digest = bench.with_own_cache().run("toolchain show").exits(0).outcome();
    for file in ["a", "b"] {
        bench.run(&format!("toolchain export -o {file}")).exits(0);
    }
    let mut bytes = std::fs::read(bench.path("a")).unwrap();
    assert!(bytes == std::fs::read(bench.path("b")).unwrap());
    bench.write("cut", &bytes[..bytes.len() / 20]);
    *bytes.last_mut().unwrap() ^= 1;
    bench.write("altered", bytes);
    for file in ["cut", "altered"] {
        bench
            .run(&format!("toolchain import {file}"))
            .exits(1)
            .says(&format!("{file} is not a whole toolchain archive"));
    }
    assert!(std::fs::read_dir(bench.path("cache/toolchains")).unwrap().all(|entry| !entry.unwrap().path().is_dir()));
    assert_eq!(bench.run("toolchain import a").exits(0).says("rootfs at").outcome(), digest);
    bench.run("run --toolchain a --backend reference --filter Transfer").exits(0).says("2 PASS");
    bench
        .run("shell EvenPlusOne --toolchain a -- sh -c 'ls /usr; check_proof_bin --sany-only $TLAPS_TASK'")
        .exits(0)
        .says("bin\nSANY OK");
}
