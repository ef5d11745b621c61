//! Runs an agent in its sandbox, with a gateway session, and collects what it leaves.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

use super::check_client::{self, CHECK_COMMAND, GATEWAY_VARIABLE, TOKEN_VARIABLE};
use super::cli::{ANSWER, Launcher};
use super::workspace::{self, PRISTINE};
use super::{Agent, Backend, DRAFT, Ended, Job, Work, output, prompt, transcript};
use crate::check::{self, Cancellation, Code, MAX_SUBMISSION_BYTES, Reason};
use crate::gateway::{SessionSettings, Tally};
use crate::sandbox::{Exit, HOME, Mount, Sandbox, Seed, Spec, Stop, Stopper, Streams, Unreadable, Volume, WORKSPACE};
use crate::support::files::{decode_text, write_atomic, write_file};
use crate::support::{excerpt, parallel};
use crate::toolchain::{COMMUNITY, STDLIB};

const TOOLS: &str = "/opt/bench/bin";
/// Of a workspace that is carried into a continuation, and of each folder that is kept for the user.
const MAX_KEPT_BYTES: u64 = 64 << 20;
/// Agents expect a repository, and use `git diff` to see their own work.
const START: &str = "[ -e .git ] || ! command -v git >/dev/null || { git init -q --template= && git add -A && git commit -qm Task; } </dev/null >/dev/null 2>&1; exec \"$@\"";
const GIT_SETTINGS: &str = "[user]\nname = Agent\nemail = agent@localhost\n[core]\nfsync = none\ncompression = 0\n[maintenance]\nauto = false\n[gc]\nauto = 0\n";

/// An agent that has ended.
struct Finished {
    exit: Exit,
    volume: Volume,
    tally: Tally,
    last_check: Option<String>,
}

impl Agent {
    pub(super) fn launch(&self, mut job: Job) -> Result<Work> {
        fs::create_dir_all(job.folder).with_context(|| format!("cannot create {}", job.folder.display()))?;
        let prompt = prompt(job.task, self.options.backend, self.skills.folder(), !job.carried.is_empty());
        let [(input, mut prompt_pipe), (out, out_pipe), (errors, error_pipe)] =
            [std::io::pipe()?, std::io::pipe()?, std::io::pipe()?];
        let (folder, secrets) = (job.folder, &self.gateway.settings().secrets);
        let (stopper, mut within_limit) = (Mutex::new(None::<Stopper>), true);
        let finished = std::thread::scope(|scope| -> Result<Finished> {
            // An agent that never reads its prompt makes this write fail, which is its own affair.
            scope.spawn(move || prompt_pipe.write_all(prompt.as_bytes()));
            let savers = [(out, "output.jsonl"), (errors, "stderr.txt")].map(|(pipe, name)| {
                let stopper = &stopper;
                scope.spawn(move || {
                    let saved = output::save(pipe, &folder.join(name), secrets);
                    if !matches!(saved, Ok(true)) {
                        stopper.lock().unwrap().iter().for_each(Stopper::stop);
                    }
                    saved
                })
            });
            let finished = self.supervise(&mut job, Streams::new(input, out_pipe, error_pipe), |started| {
                *stopper.lock().unwrap() = Some(started)
            })?;
            for saver in savers {
                within_limit &= saver.join().expect("saving output does not panic")?;
            }
            Ok(finished)
        })?;
        transcript::write(self.options.backend, &folder.join("output.jsonl"), &folder.join("transcript.txt"))
            .context("cannot write the transcript")?;
        self.collect(&job, finished, within_limit)
    }

    /// A shell, or the backend's command, on the user's own terminal. Gives its exit status.
    pub fn interact(&self, mut job: Job) -> Result<i32> {
        Ok(self.supervise(&mut job, Streams::inherited()?, drop)?.exit.status)
    }

    fn supervise(&self, job: &mut Job, streams: Streams, on_start: impl FnOnce(Stopper)) -> Result<Finished> {
        let mut sandbox = Sandbox::new(self.checker.isolation)?;
        let token = session_token()?;
        let spec = self.spec(&mut sandbox, job, &token)?;
        let mut process = sandbox.spawn(spec, streams)?;
        let stopper = process.stopper();
        job.cancellation.register(stopper.clone());
        on_start(stopper.clone());
        let (checks, last_check) = (Arc::new(Cancellation::default()), Arc::new(Mutex::new(None)));
        let options = check::Options {
            cpu_limit: job.check_limit,
            shards: parallel::cores().min(4),
            cancellation: Some(checks.clone()),
            ..Default::default()
        };
        let check = check_client::hook(self.checker.clone(), job.task.clone(), options, last_check.clone());
        let (draft_file, secrets) = (job.folder.join(DRAFT), self.gateway.settings().secrets.clone());
        let settings = SessionSettings {
            token,
            folder: job.folder.to_owned(),
            replay: job.recording.clone(),
            check: Box::new(move |query, submission| {
                let mut draft = submission.to_vec();
                secrets.scrub(&mut draft);
                let _ = write_atomic(&draft_file, draft);
                check(query, submission)
            }),
            halt: Box::new(move || stopper.stop()),
        };
        let session = self.gateway.open(process.listener.take().context("the sandbox has no gateway")?, settings)?;
        let waited = process.wait();
        checks.cancel();
        let (exit, volume) = waited?;
        let last_check = last_check.lock().unwrap().take();
        Ok(Finished { exit, volume, tally: session.close(), last_check })
    }

    fn spec(&self, sandbox: &mut Sandbox, job: &mut Job, token: &str) -> Result<Spec> {
        let port = sandbox.open_gateway()?;
        let gateway = format!("http://127.0.0.1:{port}");
        let mut spec = self.checker.toolchain.spec(sandbox)?;
        spec.limits = job.limits;
        for folder in self.options.agent_mount.iter().filter(|_| sandbox.is_isolated()) {
            let source = folder.canonicalize()?;
            let climbs = folder.components().any(|part| part == std::path::Component::ParentDir);
            spec.mounts.push(Mount::bind(&source, if climbs { source.clone() } else { std::path::absolute(folder)? }));
        }
        let own_program = sandbox.bring_own_program(&mut spec)?;
        spec.argv = self.program.iter().flat_map(|program| program.bring(sandbox, &mut spec)).collect();
        Sandbox::hide(&mut spec, &self.private);
        spec.seeds = workspace::seeds(job.task, &self.skills, std::mem::take(&mut job.carried));
        let check = format!("exec {} {CHECK_COMMAND} \"$@\"", shlex::try_join(own_program.iter().map(String::as_str))?);
        spec.seeds.extend([
            Seed::script(format!("{TOOLS}/check_proof_bin"), &check),
            Seed::new(format!("{HOME}/.gitconfig"), GIT_SETTINGS),
        ]);
        let search_path = spec
            .env
            .iter()
            .find(|(name, _)| name == "PATH")
            .map(|(_, folders)| format!("{}:{folders}", sandbox.path(TOOLS)))
            .unwrap_or_default();
        // Login shells start from this file, where they would otherwise lose the tools.
        spec.seeds
            .push(Seed::new(format!("{HOME}/.profile"), format!("export PATH={}\n", shlex::try_quote(&search_path)?)));
        let variables = [
            ("PATH", search_path),
            ("TERM", "xterm".into()),
            ("TLAPS_TASK", job.task.file.name()),
            ("TLAPS_MODE", job.task.mode.to_string()),
            ("TLAPS_LIB", sandbox.path(STDLIB)),
            ("COMMUNITY_LIB", sandbox.path(COMMUNITY)),
            ("TLAPS_BENCHMARK_DIR", sandbox.path(PRISTINE)),
            ("TLAPS_CHECK_TIMEOUT", job.check_limit.unwrap_or_default().as_secs().to_string()),
            ("TLAPS_CANONICAL_REPLAY_REQUIRED", "1".into()),
            (GATEWAY_VARIABLE, gateway.clone()),
            (TOKEN_VARIABLE, token.to_owned()),
        ];
        variables.into_iter().for_each(|(name, value)| spec.set_env(name, value));
        if !self.gateway.settings().allowed_hosts.is_empty() {
            for name in ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"] {
                spec.set_env(name, format!("http://agent:{token}@127.0.0.1:{port}"));
            }
            spec.set_env("NODE_USE_ENV_PROXY", 1);
        }
        Launcher {
            options: &self.options,
            route: self.route.as_ref(),
            sandbox,
            spec: &mut spec,
            gateway: &gateway,
            token,
        }
        .describe(&own_program)?;
        if !self.options.backend.is_one_shot() {
            spec.argv.splice(0..0, ["/bin/sh", "-c", START, "sh"].map(str::to_owned));
        }
        Ok(spec)
    }

    fn collect(
        &self,
        job: &Job,
        Finished { exit, volume, tally, last_check }: Finished,
        within_limit: bool,
    ) -> Result<Work> {
        let secrets = &self.gateway.settings().secrets;
        let mut submission = if self.options.backend.is_one_shot() {
            read(&volume, Path::new(ANSWER), "the model's answer")
                .and_then(|answer| prompt::module_in(job.task, &decode_text(&answer)))
        } else {
            read(&volume, &workspace::task_path(job.task), "the task file")
        };
        submission.iter_mut().for_each(|bytes| secrets.scrub(bytes));
        if let Some(folder) = &job.keep_in {
            for mut file in [HOME, WORKSPACE].into_iter().flat_map(|kept| volume.snapshot(kept, MAX_KEPT_BYTES)) {
                secrets.scrub(&mut file.content);
                write_file(&folder.join(file.path.strip_prefix("/")?), file.content)?;
            }
        }
        let ended = match exit.stop {
            _ if !within_limit => Some(Ended::OutputLimit),
            None => None,
            Some(Stop::WallTime | Stop::CpuTime) => Some(Ended::Timeout),
            Some(Stop::Memory) => Some(Ended::MemoryLimit),
            Some(Stop::Processes) => Some(Ended::ProcessLimit),
            Some(Stop::Disk) => Some(Ended::DiskLimit),
            Some(Stop::Requested | Stop::Signalled) => Some(Ended::Interrupted),
        };
        // The gateway cannot see into Cursor's traffic, so there only its exit status tells.
        let got_no_answer = match self.options.backend {
            Backend::Command => false,
            _ if ended == Some(Ended::Timeout) => false,
            Backend::Cursor => exit.status != 0 && ended.is_none(),
            _ => tally.usage.model_requests == 0 && !job.folder.join("traffic.jsonl").exists(),
        };
        let never_started = got_no_answer.then(|| {
            let said = ["stderr.txt", "transcript.txt", "refused.log"].map(|name| {
                excerpt(
                    decode_text(&crate::support::files::read_prefix(&job.folder.join(name), 600).unwrap_or_default())
                        .trim(),
                    500,
                )
            });
            format!(
                "the agent ended with status {} before its model had answered: {}",
                exit.status,
                said.join(" ").trim()
            )
        });
        let left = if job.may_continue { volume.snapshot(WORKSPACE, MAX_KEPT_BYTES) } else { Vec::new() };
        Ok(Work {
            submission,
            status: exit.status,
            ended,
            tally,
            wall: exit.wall,
            cpu: Some(exit.cpu),
            peak_memory: Some(exit.peak_memory),
            never_started,
            left,
            last_check,
        })
    }
}

fn read(volume: &Volume, path: &Path, what: &str) -> Result<Vec<u8>, Reason> {
    volume.read(path, MAX_SUBMISSION_BYTES).map_err(|unreadable| match unreadable {
        Unreadable::Missing => Reason::new(Code::NoSubmission, None, format!("{what} is missing")),
        Unreadable::NotRegular => {
            Reason::new(Code::NoSubmission, None, format!("{what} is a link, a pipe or a folder, not a regular file"))
        }
        Unreadable::TooLarge => check::too_large(),
    })
}

fn session_token() -> Result<String> {
    let mut random = [0; 16];
    std::io::Read::read_exact(&mut fs::File::open("/dev/urandom")?, &mut random)?;
    Ok(format!("sk-bench-{}", hex::encode(random)))
}
