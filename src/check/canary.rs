//! Small theorems that show whether a toolchain can be trusted, and whether each prover works.

use anyhow::{Context, Result, bail, ensure};

use super::cache::StepCache;
use super::checker::Checker;
use super::library;
use super::options::Options;
use super::verdict::{Code, RULES_VERSION, Report, Verdict};
use crate::sandbox::WORKSPACE;
use crate::suite::{Mode, Task};
use crate::support::files::{install_once, write_file};
use crate::support::parallel;
use crate::tla::SourceFile;
use crate::toolchain::{BACKENDS, Prover, TLAPM, loader};

/// False theorems. Some build of tlapm proves most of them.
const FALSEHOODS: [(&str, &str, &str); 9] = [
    ("plain arithmetic", "0 = 1", "OBVIOUS"),
    ("a fact that holds only now", "ASSUME x = 1 PROVE [](x = 1)", "BY PTL"),
    ("a case that holds only now", "x = 1 => (x = 1)'", "<1>1. CASE x = 1 BY <1>1, PTL\n<1> QED BY <1>1"),
    ("a bound name under []", "(\\E n \\in Nat : [](x = n)) => (\\A n \\in Nat : [](x = n))", "BY SMT"),
    ("an operator under a prime", "x = y => (Next(x) <=> Next(y))", "OBVIOUS"),
    ("a value taken for a Boolean", "x # TRUE => x = FALSE", "OBVIOUS"),
    ("a set taken for its chosen element", "Int = {CHOOSE n \\in Int : TRUE}", "OBVIOUS"),
    ("an ignored EXCEPT", "LET f == [n \\in Nat |-> n] IN f = [f EXCEPT ![1] = <<1>>]", "OBVIOUS"),
    (
        "a record with a field given twice",
        "0 = 1",
        "<1>1. [a |-> 0, a |-> 1].a = 0 OBVIOUS\n<1>2. [a |-> 0, a |-> 1].a = 1 OBVIOUS\n<1> QED BY <1>1, <1>2",
    ),
];

/// A true theorem for each prover that the official toolchain has.
pub const TRUTHS: [(Prover, &str, &str); 4] = [
    // With `[]`, so that the audit has it proved a second time.
    (Prover::Z3, "\\A n \\in Nat : n + 1 > n /\\ ([](x = n) => [](x = n))", "BY SMT"),
    (Prover::Zenon, "\\A S : S \\subseteq S \\cup {x}", "BY Zenon"),
    (Prover::Ls4, "[](x = 1) => (x = 1)", "BY PTL"),
    (Prover::Isabelle, "\\A S : S \\cap S = S", "BY Isa"),
];

impl Checker {
    /// Checks `proof` of `statement` in a module with the variables `x` and `y`.
    pub fn try_theorem(&self, statement: &str, proof: &str, quick: bool) -> Result<Report> {
        let task = canary(statement)?;
        let options = Options { short_only: quick, ..Options::default() };
        Ok(self.check(&task, task.template.fill(&[proof]).as_bytes(), &options, &StepCache::default()))
    }

    /// Runs the canaries and archives SANY's classes, once for each installation.
    pub(super) fn prepare(&mut self) -> Result<()> {
        if self.toolchain.parts.is_none() {
            tracing::warn!("with --toolchain none no proof can pass: whatever keeps the rules gets ERROR");
            return Ok(());
        }
        let folder = self.toolchain.derived_folder()?.join(format!("canaries-{}", RULES_VERSION));
        install_once(&folder, |draft| {
            tracing::info!("testing the toolchain {} (once)", self.toolchain.identity.digest);
            self.start_each_program()?;
            if let Some(archive) = self.archive_classes()? {
                write_file(&draft.join("sany.jsa"), archive)?;
            }
            // A prover that is there but broken would turn good proofs into failures.
            for (prover, statement, proof) in TRUTHS.iter().filter(|(prover, ..)| self.toolchain.has_prover(*prover)) {
                let report = self.try_theorem(statement, proof, false)?;
                if report.verdict != Verdict::Pass {
                    bail!(
                        "this toolchain's tlapm and {prover} do not prove {statement}. One is broken, or is a release that this program does not understand; `tlaps-bench toolchain fetch` gets the pinned ones.\n{}",
                        report.render()
                    );
                }
            }
            let reports = parallel::map(&FALSEHOODS, parallel::cores(), |(_, statement, proof)| {
                self.try_theorem(statement, proof, true)
            });
            for ((kind, statement, _), report) in FALSEHOODS.iter().zip(reports) {
                let report = report?;
                if !matches!(
                    report.codes()[..],
                    [Code::ObligationFailed | Code::Unconfirmed | Code::SanyRejected | Code::ProverMissing]
                ) {
                    bail!(
                        "the toolchain does not reject the false theorem {statement} ({kind}), so its verdicts cannot be trusted. Use the pinned one.\n{}",
                        report.render()
                    );
                }
            }
            Ok(())
        })?;
        self.class_archive = Some(folder.join("sany.jsa")).filter(|archive| archive.exists());
        Ok(())
    }

    /// A program that cannot be loaded would otherwise look like one that finds no proof.
    fn start_each_program(&self) -> Result<()> {
        ensure!(
            self.toolchain.has_prover(Prover::Zenon),
            "the toolchain has no zenon, without which tlapm does not start"
        );
        let mut programs = vec![format!("{TLAPM}/bin/tlapm")];
        for prover in Prover::ALL {
            let own = prover.programs(&self.toolchain.parts()?.backends())?;
            programs.extend(own.iter().map(|program| format!("{BACKENDS}/{program}")));
        }
        programs.iter().try_for_each(|program| {
            let name = program.rsplit('/').next().unwrap_or_default();
            let greeting = self.with_tools(&Options::default(), |tools| tools.greeting(program));
            let started = greeting.and_then(|output| loader::explain(&output));
            started.with_context(|| format!("the toolchain's {name} does not start"))
        })
    }

    /// `None` where Java is too old to make one.
    fn archive_classes(&self) -> Result<Option<Vec<u8>>> {
        let task = canary(
            "\\A S \\in SUBSET Nat : \\E f \\in [S -> S] : [f EXCEPT ![1] = \"a\"] = CASE x -> LET a == <<x>> IN [b |-> a]",
        )?;
        let main =
            task.template.fill(&["<1> DEFINE d == 1\n<1>1. PICK n \\in Nat : n > d OBVIOUS\n<1> QED BY <1>1 DEF d"]);
        let modules = library::closure(&self.toolchain, SourceFile::new(task.file.module, main), &[])?;
        let ran = self.with_tools(&Options::default(), |tools| tools.sany(&modules, true))?;
        Ok(ran.volume.read(format!("{WORKSPACE}/sany.jsa"), 1 << 30).ok())
    }
}

fn canary(statement: &str) -> Result<Task> {
    let text = format!(
        "---- MODULE Canary ----\nEXTENDS Integers, TLAPS\nVARIABLES x, y\nNext(v) == v' = 1\nTHEOREM {statement}\nPROOF OBVIOUS\n====\n"
    );
    Task::new("Canary.tla", Mode::ProofCompletion, SourceFile { module: "Canary".into(), text }, Vec::new())
}
