//! No key gets into a file, a message or a sandbox, however a provider echoes it.

use std::io::Write;
use std::net::TcpStream;

use base64::prelude::*;
use serde_json::{Value, json};

use crate::gateway::{LITELLM, bench_with};
use crate::harness::{BOTCH, Bench, column};
use crate::model::{KEY, Server, aws_frames};

crate::tests! {
    an_echoed_key_is_in_no_file_no_output_and_no_sandbox: Program("curl");
    a_bundle_is_refused_if_it_would_hold_a_key;
    a_key_that_the_run_does_not_use_is_blanked_too;
    a_login_is_sent_to_no_other_endpoint;
    memory_that_no_process_maps_is_refused_or_counted: Program("/usr/bin/python3");
}

const SPELLINGS: usize = 10;

fn spelled(key: &str, way: usize) -> String {
    let each = |spell: fn(u8) -> String| key.bytes().map(spell).collect::<String>();
    match way {
        0 => key.to_owned(),
        1 => key.replace('/', "\\/"),
        2 => key.replace('/', "\\\\/").replace('+', "\\\\u002B"),
        3 => each(|byte| format!("\\u{byte:04x}")),
        4 => key.replace('/', "%2F").replace('+', "%2b"),
        5 => key.replace('/', "&#x2F;").replace('+', "&#43;"),
        6 => hex::encode(key),
        _ => BASE64_STANDARD.encode(format!("{}{key}", &"u:"[..way - 7])),
    }
}

/// One way for a provider to give the key back, drawn from `seed`.
fn echo(key: &str, seed: u64, stream: &mut TcpStream) {
    let mut random = fastrand::Rng::with_seed(seed);
    let said = spelled(key, random.usize(..SPELLINGS));
    let error = format!(r#"{{"error":{{"message":"failed for {said}"}}}}"#);
    let piece = |text: &[u8]| {
        format!("data: {}\n\n", json!({"choices": [{"delta": {"content": String::from_utf8_lossy(text)}}]}))
    };
    let (kind, body): (&str, Vec<u8>) = match random.u8(..9) {
        0 => ("application/json", error.into()),
        1 => ("text/event-stream", format!("data: {error}\n\n").into()),
        2 => ("text/event-stream", format!(": {said}\nevent: {said}\ndata: {said}").into()),
        3 => ("text/html", format!("<html><title>{said}</title>").into()),
        4 => (
            "application/json",
            format!(r#"{{"choices":[{{"message":{{"content":"{said}"}},"finish_reason":"stop"}}]}}"#).into(),
        ),
        5 => (
            "text/event-stream",
            (key.as_bytes().chunks(random.usize(1..9)).map(piece).collect::<String>() + "data: [DONE]\n\n").into(),
        ),
        6 => ("text/plain", key.bytes().flat_map(|byte| [byte, 0]).collect()),
        7 => ("application/vnd.amazon.eventstream", aws_frames(&[json!({"validationException": {"message": said}})])),
        _ => {
            let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
            packed.write_all(error.as_bytes()).unwrap();
            ("application/json\r\ncontent-encoding: gzip", packed.finish().unwrap())
        }
    };
    let status = random.choice([200, 200, 200, 200, 200, 307, 400, 403, 404, 422, 429, 500]).unwrap();
    let headers =
        ["x-codex-turn-state", "location", "www-authenticate"].map(|name| format!("{name}: {said}\r\n")).concat();
    let head =
        format!("HTTP/1.1 {status} {said}\r\nconnection: close\r\n{headers}content-type: note={said}; {kind}\r\n");
    let mut bytes = format!("{head}transfer-encoding: chunked\r\n\r\n").into_bytes();
    for chunk in body.chunks(random.usize(1..40)) {
        bytes.extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
    }
    // Some answers break off.
    bytes.extend(if random.u8(..5) > 0 { &b"0\r\n\r\n"[..] } else { b"" });
    let _ = stream.write_all(&bytes);
}

/// `text`, and then what a client would make of the pieces in it.
fn with_pieces_joined(text: &str) -> String {
    let events = text.lines().filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data:")?).ok());
    let pieces = events.filter_map(|event| event["choices"][0]["delta"]["content"].as_str().map(str::to_owned));
    pieces.fold(text.replace('\0', ""), |all, piece| all + &piece)
}

fn an_echoed_key_is_in_no_file_no_output_and_no_sandbox() {
    const TASKS: usize = 30;
    const KEY: &str = "sk-Zq81mNw0/Lr5Tt7Yx+2Vb9Kd4HcE6/uJ3pAs";
    // The agent's output is in reverse, as a key in it would be blanked on its way to the results.
    let script = format!(
        r#"for n in 1 2 3 4 5 6 7 8; do
             curl -si -H "x-api-key: $OPENAI_API_KEY" $OPENAI_BASE_URL/chat/completions -d '{{"model":"m","user":"'$TLAPS_TASK$n'"}}'; echo " curl: $?."
           done | od -An -v -tx1 | tr -d ' \n' | rev; {BOTCH}"#
    );
    let model = Server::start(|request, _, stream| {
        let seed = request.body["user"]
            .to_string()
            .bytes()
            .fold(0, |seed: u64, byte| seed.wrapping_mul(131).wrapping_add(byte.into()));
        // A first answer keeps a rejection from stopping the run.
        match request.body["user"].as_str().is_some_and(|user| !user.ends_with('1')) {
            true => echo(KEY, seed, stream),
            false if request.body.get("user").is_some() => {
                crate::model::Answer::Say("Hello.".into()).send(request, stream)
            }
            false => echo(KEY, request.task() as u64, stream),
        }
    });
    let mut bench = bench_with(&model, TASKS);
    bench.set("OPENAI_API_KEY", KEY).set("TLAPS_BENCH_RETRY_SECONDS", 0.001);
    let options = "--model m --price 1,1 --infra-retries 0 --session-dir kept";
    let mut shown = bench.agent(&format!("{options} --jobs 4 --output-dir out"), &script).exits(0).text;
    for task in 0..12 {
        shown += &bench
            .run(&format!("run --backend litellm_oneshot {options} --filter T{task}.tla --output-dir own{task}"))
            .text;
    }
    for command in ["report out -o report.html", "score out --format csv", "bundle out --no-proofs -o bare.tar.zst"] {
        shown += &bench.run(command).exits(0).text;
    }
    let seen = |task: usize| {
        let printed: String = bench.printed("out", &format!("S/T{task}.tla")).trim().chars().rev().collect();
        with_pieces_joined(&String::from_utf8_lossy(&hex::decode(printed).unwrap()))
    };
    let in_sandboxes: String = (0..TASKS).map(seen).collect();
    // An answer that breaks off may do so before its head has left the gateway, which curl calls an empty reply.
    let (heads, empty) = (in_sandboxes.matches("HTTP/1.1 ").count(), in_sandboxes.matches("curl: 52.").count());
    assert!(heads + empty == TASKS * 8 && empty < TASKS, "{heads} heads and {empty} empty replies");
    assert!(in_sandboxes.contains("failed for ***") && shown.contains("***"), "{shown}");
    for spelling in (0..SPELLINGS).map(|way| spelled(KEY, way)) {
        let middle = &spelling[spelling.len() / 4..spelling.len() / 4 * 3];
        assert!(!in_sandboxes.contains(middle) && !shown.contains(middle), "{spelling}");
        for stored in [middle, &middle.replace('\\', "\\\\")] {
            assert_eq!(bench.files_with("", stored), [] as [std::path::PathBuf; 0], "{spelling}");
        }
    }
}

fn a_bundle_is_refused_if_it_would_hold_a_key() {
    let mut bench = bench_with(&Server::model_that_runs(BOTCH), 1);
    bench.run(LITELLM).exits(0);
    let refused = |bench: &Bench, text: &str| {
        bench.write("out/S/T0/agent/notes.txt", format!("the key is {text}."));
        let ran = bench.run("bundle out -o new.tar.zst").exits(1).says("S/T0/agent/notes.txt holds a key");
        assert!(!ran.text.contains(KEY) && !bench.path("new.tar.zst").exists());
    };
    refused(&bench, &BASE64_STANDARD.encode(KEY));
    bench.set("OPENAI_API_KEY", "");
    refused(&bench, &KEY.replace('-', "%2D"));
    bench.run("bundle out --no-proofs").exits(0);
    // A run of an earlier release has no digests of its keys.
    std::fs::remove_file(bench.path("out/.key-digests.json")).unwrap();
    refused(bench.set("OPENAI_API_KEY", KEY), KEY);
}

fn a_key_that_the_run_does_not_use_is_blanked_too() {
    let mut bench = Bench::without_provers();
    bench.numbered_suite(1).set("GEMINI_API_KEY", KEY).agent("--output-dir out", &format!("echo {KEY}")).exits(0);
    assert!(bench.printed("out", "S/T0").starts_with("***") && bench.files_with("out", KEY).is_empty());
}

fn a_login_is_sent_to_no_other_endpoint() {
    let (elsewhere, mut bench) = (Server::model_that_runs(BOTCH), Bench::without_provers());
    bench.write("home/.claude/.credentials.json", json!({"claudeAiOauth": {"accessToken": KEY}}).to_string());
    let ran = bench.set("ANTHROPIC_BASE_URL", elsewhere.url()).run("run --backend claude_code");
    ran.exits(1).says("a login goes only to https://api.anthropic.com").says("ANTHROPIC_API_KEY");
    assert!(elsewhere.requests().is_empty());
}

fn memory_that_no_process_maps_is_refused_or_counted() {
    // Each would hold about 300 MiB, if nothing stopped it.
    let hoards = [
        ("file = os.memfd_create('x'); [os.write(file, bytes(1 << 20)) for _ in range(300)]", "Errno 38"),
        ("mmap.mmap(-1, 300 << 20)", "Errno 38"),
        ("mmap.mmap(os.open('/dev/zero', os.O_RDWR), 300 << 20)", "Errno 19"),
        (
            "libc.shmget(0, 300 << 20, 0o600) < 0 and libc.msgget(0, 0o600) < 0 and print('Errno', ctypes.get_errno())",
            "Errno 38",
        ),
        (
            "pairs = [socket.socketpair() for _ in range(1500)]; [one.send(bytes(200_000), socket.MSG_DONTWAIT) for one, _ in pairs]; time.sleep(60)",
            "",
        ),
        (
            "pages = mmap.mmap(-1, 150 << 30, mmap.MAP_PRIVATE, mmap.PROT_READ); pages.madvise(mmap.MADV_NOHUGEPAGE); pages[::2 << 20]; time.sleep(60)",
            "",
        ),
    ];
    let mut bench = Bench::without_provers();
    let start = "import ctypes, mmap, os, resource, socket, time\nlibc = ctypes.CDLL(None, use_errno=True)\n\
                 resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)";
    for (task, (hoard, _)) in hoards.iter().enumerate() {
        bench.write(&format!("hoards/T{task}.tla"), format!("{start}\n{hoard}\n"));
    }
    let folder = bench.numbered_suite(hoards.len()).path("hoards").display().to_string();
    let options = format!("--task-memory 100MiB --agent-mount {folder} --output-dir out");
    bench.agent(&options, &format!("{BOTCH}; /usr/bin/python3 {folder}/$TLAPS_TASK")).exits(0);
    for (task, ((hoard, refusal), ending)) in hoards.iter().zip(column(&bench.results("out"), "ending")).enumerate() {
        let printed = bench.printed("out", &format!("S/T{task}.tla"));
        assert!(
            printed.contains(refusal) && refusal.is_empty() == (ending == "memory_limit"),
            "{hoard}: {ending} {printed}"
        );
    }
}
