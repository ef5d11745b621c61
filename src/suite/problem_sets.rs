//! The original's named sets of specifications, for `--task-list`.

use std::collections::HashSet;

use anyhow::{Context, Result};

use super::catalogue::Suite;
use super::entry::Entry;
use crate::refuse;
use crate::support::files::{parent, read_json};

pub const NAMES: [&str; 3] = ["current", "retired", "next"];
const FILE: &str = "problem-sets.json";

// The pinned suite is older than the sets, and so has no such file. These are the sets of the newest known revision.
const CURRENT: [&str; 9] = [
    "tlaplus_examples_FlashProtocol/FlashWithMutex.tla",
    "ZooKeeper/Zab.tla",
    "CahillSSI/CahillSerializability.tla",
    "ivy_examples_tlb/ivy_examples_tlb.tla",
    "OpenAddressing/OpenAddressing.tla",
    "etcd_raft/etcd_raft.tla",
    "HashicorpRaft/HashicorpRaft.tla",
    "ZooKeeper_LowLevel/ZkV3_7_0.tla",
    "MongoDB/MultiShardTxnSnapshot.tla",
];
const NEXT: [&str; 2] = ["CCF/CCFProof.tla", "PirateShip/PirateShipProof.tla"];
/// Every other specification of the pinned suite is retired, but for this one, which is gone.
const WITHDRAWN: &str = "Cantor/Cantor10.tla";
const RETIRED_AND_NEWER: [&str; 12] = [
    "DiskStateQueue/DiskStateQueueProof.tla",
    "OSWALD/OswaldProof.tla",
    "SlateDBWAL/SlateDBWALProof.tla",
    "Walgit/WalgitProof.tla",
    "libomp/libomp.tla",
    "tlaplus_examples_Disruptor/Disruptor_MPMC.tla",
    "tlaplus_examples_Disruptor/Disruptor_SPMC.tla",
    "tlaplus_examples_NanoBlockchain/Nano.tla",
    "tlaplus_examples_bosco/bosco.tla",
    "tlaplus_examples_braf/BufferedRandomAccessFile.tla",
    "tlaplus_examples_btree/btree.tla",
    "tlaplus_examples_dag-consensus/Sailfish.tla",
];

/// The tasks of the specifications in the set `name`. Those that the suite lacks are named in a warning.
pub fn members<'a>(suite: &'a Suite, name: &str) -> Result<Vec<&'a Entry>> {
    let (mut chosen, mut missing, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for specification in listed(suite, name)?.into_iter().filter(|id| seen.insert(id.clone())) {
        let before = chosen.len();
        chosen.extend(suite.entries.iter().filter(|entry| entry.spec_id == specification));
        missing.extend((chosen.len() == before).then_some(specification));
    }
    let lacks = format!(
        "this suite lacks {} of the {} specifications of `{name}`: {}",
        missing.len(),
        seen.len(),
        missing.join(", ")
    );
    if chosen.is_empty() {
        refuse!("{lacks}. Try --suite newest");
    }
    if !missing.is_empty() {
        tracing::warn!("{lacks}");
    }
    Ok(chosen)
}

fn listed(suite: &Suite, name: &str) -> Result<Vec<String>> {
    let places = [parent(&suite.folder).join(FILE), suite.root.join("benchmark").join(FILE), suite.root.join(FILE)];
    if let Some(path) = places.iter().find(|path| path.is_file()) {
        let sets: serde_json::Value = read_json(path)?;
        if sets["format_version"] != 1 {
            refuse!("{} has format_version {}; only 1 is known", path.display(), sets["format_version"]);
        }
        let tasks = serde_json::from_value(sets[name]["tasks"].clone());
        return tasks.with_context(|| format!("{} has no list of tasks for `{name}`", path.display()));
    }
    let own = suite.entries.iter().map(|entry| entry.spec_id.as_str());
    if !own.clone().any(|id| CURRENT.contains(&id)) {
        refuse!("this suite has no {FILE} with {} tasks; give --task-list a file of task ids", suite.mode);
    }
    let ids: Vec<&str> = match name {
        "current" => CURRENT.into(),
        "next" => NEXT.into(),
        _ => own.filter(|id| !CURRENT.contains(id) && *id != WITHDRAWN).chain(RETIRED_AND_NEWER).collect(),
    };
    Ok(ids.into_iter().map(str::to_owned).collect())
}
