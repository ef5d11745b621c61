//! What the runner, the sandbox and the gateway add.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::{Arc, Barrier};
use std::time::Instant;

use anyhow::{Context, Result};
use tlaps_bench::gateway::{self, Auth, Gateway, SessionSettings, Upstream};
use tlaps_bench::sandbox::{Isolation, Mount, Sandbox};

use crate::Options;
use crate::measure::{OURS, command, median, own_usage};

fn milliseconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let started = Instant::now();
    work().map(|()| started.elapsed().as_secs_f64() * 1000.0)
}

pub fn startup(options: &Options) -> Result<()> {
    for selection in ["--filter GCD_GCD3", "--task-list core", ""] {
        let until_the_first_task = |_| {
            let folder = tempfile::tempdir()?;
            let mut runner = command(
                OURS,
                &format!("run --suite {} --backend reference {selection}", options.suite.display()),
                folder.path(),
            );
            let (started, mut child) = (Instant::now(), runner.stdout(Stdio::piped()).spawn()?);
            BufReader::new(child.stdout.take().context("no output")?).read_line(&mut String::new())?;
            let elapsed = started.elapsed().as_secs_f64() * 1000.0;
            child.kill()?;
            child.wait()?;
            Ok(elapsed)
        };
        println!(
            "start-up to the first task, official suite {selection}: {:.0} ms",
            median((0..9).map(until_the_first_task).collect::<Result<Vec<_>>>()?)
        );
    }
    let toolchain = crate::soundness::toolchain()?;
    let mut spec = toolchain.spec(&Sandbox::new(Isolation::Namespaces)?)?;
    spec.argv = vec!["/bin/true".into()];
    let mut bwrap = Command::new("bwrap");
    bwrap.args(
        "--unshare-all --die-with-parent --proc /proc --dev /dev --tmpfs /tmp --tmpfs /workspace --tmpfs /home/agent"
            .split(' '),
    );
    for mount in &spec.mounts {
        match mount {
            Mount::Bind { source, target } | Mount::Program { source, target } => {
                bwrap.arg("--ro-bind").args([source, target])
            }
            Mount::Symlink { target, link } => bwrap.arg("--symlink").args([link, target]),
            Mount::Hide { target } => bwrap.arg("--tmpfs").arg(target),
        };
    }
    bwrap.args(["--remount-ro", "/", "/bin/true"]);
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..300 {
        ours.push(milliseconds(|| Sandbox::new(Isolation::Namespaces)?.capture(spec.clone(), drop).map(drop))?);
        theirs.extend(milliseconds(|| Ok(bwrap.status().map(drop)?)).ok());
    }
    println!("a sandbox around /bin/true: {:.1} ms; bwrap with the same mounts {:.1} ms", median(ours), median(theirs));
    Ok(())
}

const BODY: &str = r#"{"model":"m","stream":true,"input":"Prove it."}"#;
const STREAMS: usize = 200;

/// Sends each answer's first event at once, and after `pieces` more its end, once `together` requests are open.
pub fn provider(together: usize, pieces: usize) -> Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let (address, all_open) = (listener.local_addr()?, Arc::new(Barrier::new(together)));
    let serve = move |mut stream: TcpStream| -> std::io::Result<()> {
        stream.set_nodelay(true)?;
        let mut reader = BufReader::new(stream.try_clone()?);
        while reader.read_until(b'}', &mut Vec::new())? > 0 {
            let chunk = |event: &str| format!("{:x}\r\ndata: {event}\n\n\r\n", event.len() + 8);
            stream.write_all(
                format!("HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n{}", chunk("{}")).as_bytes(),
            )?;
            let piece = format!(r#"{{"type":"response.output_text.delta","delta":"{}"}}"#, "x".repeat(165));
            stream.write_all(chunk(&piece).repeat(pieces).as_bytes())?;
            all_open.wait();
            stream.write_all((chunk(r#"{"type":"response.completed"}"#) + "0\r\n\r\n").as_bytes())?;
        }
        Ok(())
    };
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|stream| {
            drop(std::thread::spawn({
                let serve = serve.clone();
                move || serve(stream)
            }))
        })
    });
    Ok(address)
}

/// Gives the milliseconds to the first byte of the body.
fn ask(stream: &mut TcpStream) -> Result<f64> {
    let (started, mut answer, mut first_byte) = (Instant::now(), Vec::new(), None);
    stream.write_all(
        format!(
            "POST /v1/responses HTTP/1.1\r\nhost: a\r\nx-api-key: token\r\ncontent-length: {}\r\n\r\n{BODY}",
            BODY.len()
        )
        .as_bytes(),
    )?;
    while !answer.ends_with(b"\r\n0\r\n\r\n") {
        let mut buffer = [0; 4096];
        let count = stream.read(&mut buffer)?;
        anyhow::ensure!(count > 0, "the answer broke off");
        answer.drain(..answer.len().saturating_sub(16));
        answer.extend(&buffer[..count]);
        first_byte = first_byte
            .or(answer.windows(5).any(|window| window == b"data:").then(|| started.elapsed().as_secs_f64() * 1000.0));
    }
    first_byte.context("the answer was empty")
}

fn through_gateway<T>(provider: SocketAddr, work: impl FnOnce(SocketAddr) -> Result<T>) -> Result<T> {
    let upstream = Upstream::new(&format!("http://{provider}"), Auth::Bearer("made-up".into()))?;
    let gateway =
        Gateway::new(gateway::Settings { model: Some("m".into()), upstream: Some(upstream), ..Default::default() })?;
    let (listener, folder) = (TcpListener::bind("127.0.0.1:0")?, tempfile::tempdir()?);
    let address = listener.local_addr()?;
    let settings =
        SessionSettings { token: "token".into(), folder: folder.path().into(), replay: None, on_call: Box::new(drop) };
    let _session = gateway.open(listener, settings)?;
    work(address)
}

pub fn gateway() -> Result<()> {
    let first_byte = |address| -> Result<f64> {
        let mut stream = TcpStream::connect(address)?;
        Ok(median((0..1000).map(|_| ask(&mut stream)).collect::<Result<Vec<_>>>()?))
    };
    let (direct, relayed) = (first_byte(provider(1, 0)?)?, through_gateway(provider(1, 0)?, first_byte)?);
    println!(
        "first byte: {direct:.3} ms direct, {relayed:.3} ms through the gateway, {:.3} ms added",
        relayed - direct
    );
    let all_at_once = |address| {
        tlaps_bench::support::parallel::map(&[(); STREAMS], STREAMS, |()| ask(&mut TcpStream::connect(address)?))
            .into_iter()
            .collect::<Result<Vec<_>>>()
    };
    through_gateway(provider(STREAMS, 250)?, all_at_once)?;
    let (peak, _) = own_usage(std::process::id()).context("cannot read our own memory")?;
    println!(
        "{STREAMS} streams of 55 kB open at once: {peak:.0} MB at the peak, the clients and the provider included"
    );
    [2_000, 20_000].into_iter().try_for_each(crate::runner::conversation)
}
