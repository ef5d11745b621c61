//! Grades a stream of candidates, for those who train or sample models: JSON lines in, and JSON lines out.

mod candidate;
mod reply;
mod warm;

use std::io::{BufRead, Read, Write};
use std::sync::Mutex;

use anyhow::Result;

use self::candidate::Line;
use self::reply::Reply;
use self::warm::Tasks;
use crate::agent::Grader;
use crate::check::{self, Code, MAX_SUBMISSION_BYTES, Report};
use crate::suite::Suite;
use crate::support::parallel;

/// JSON may spell each byte of a file with several.
const MAX_LINE_BYTES: u64 = 4 * MAX_SUBMISSION_BYTES;

/// The lines that are not blank, each with its number. A line past the limit is cut off there.
struct Lines<R> {
    input: R,
    number: usize,
    /// Nobody reads the answers any more.
    is_abandoned: bool,
}

struct Numbered {
    number: usize,
    line: Vec<u8>,
}

impl<R: BufRead> Lines<R> {
    fn next(&mut self) -> std::io::Result<Option<Numbered>> {
        loop {
            let mut line = Vec::new();
            if self.is_abandoned || self.input.by_ref().take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut line)? == 0 {
                return Ok(None);
            }
            if line.len() as u64 > MAX_LINE_BYTES && !line.ends_with(b"\n") {
                self.input.skip_until(b'\n')?;
            }
            self.number += 1;
            if !line.trim_ascii().is_empty() {
                return Ok(Some(Numbered { number: self.number, line }));
            }
        }
    }
}

/// Answers each line of `input` as it ends. A job reads its next line only when it is free, which bounds the memory.
pub fn serve(
    suite: &Suite,
    grader: &Grader,
    jobs: usize,
    input: impl BufRead + Send,
    output: impl Write + Send,
) -> Result<()> {
    let (lines, output) = (Mutex::new(Lines { input, number: 0, is_abandoned: false }), Mutex::new(output));
    let tasks = Tasks::of(suite);
    let next = || lines.lock().unwrap().next();
    let job = |_: &()| -> Result<()> {
        while let Some(Numbered { number, line }) = next()? {
            let mut reply = serde_json::to_vec(&answer(number, &line, &tasks, grader))?;
            reply.push(b'\n');
            let mut output = output.lock().unwrap();
            if let Err(error) = output.write_all(&reply).and_then(|()| output.flush()) {
                drop(output);
                lines.lock().unwrap().is_abandoned = true;
                return if error.kind() == std::io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error.into()) };
            }
        }
        Ok(())
    };
    parallel::map(&vec![(); jobs], jobs, job).into_iter().collect()
}

fn answer(number: usize, text: &[u8], tasks: &Tasks, grader: &Grader) -> Reply {
    let line = Line::read(text, MAX_LINE_BYTES);
    let reply = |report: &Report, file: &[u8]| Reply::new(number, &line, report, file);
    let found = line.candidate().and_then(|candidate| Ok((tasks.get(&candidate.task)?, candidate)));
    let (warm, candidate) = match found {
        Ok(found) => found,
        Err(error) => return reply(&Report::because(Code::BadRequest, format!("{error:#}")), b""),
    };
    match candidate.file_for(&warm.task) {
        Ok(Ok(file)) => {
            let graded = grader.grade_with(&warm.task, &file, &warm.steps);
            reply(&graded.unwrap_or_else(|fault| Report::because(Code::ToolFailed, format!("{fault:#}"))), &file)
        }
        Ok(Err(reason)) => reply(&check::finish(&warm.task, Report::failed(vec![reason], Vec::new())), b""),
        Err(error) => reply(&Report::because(Code::BadRequest, format!("{error:#}")), b""),
    }
}
