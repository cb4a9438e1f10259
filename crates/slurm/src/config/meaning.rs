//! What a configuration file means, however it is laid out and spelt.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::rc::Rc;

use site::{ParseError, SlurmFile, hostlist, limits};

use super::document::{Document, Faults, Pair, Place};
use crate::syntax;

/// Keys that may be given several times. Of any other, the last counts.
const REPEATABLE: [&str; 5] = [
    "slurmctldhost",
    "prolog",
    "epilog",
    "prologslurmctld",
    "epilogslurmctld",
];

/// Keys whose value is a list with an item for each node of the line.
const FOR_EACH_NODE: [&str; 4] = ["nodehostname", "nodeaddr", "bcastaddr", "port"];

/// Slurm's defaults, in their normal form, for the settings that hpcsite spells out.
const DEFAULTS: &str = "slurmctldport=6817 slurmdport=6818 accountingstorageport=6819 \
    authtype=auth/munge schedulertype=sched/backfill killwait=30 maxbatchrequeue=5 \
    priorityweightfairshare=0 priorityweightage=0 priorityweightjobsize=0 \
    priorityweightpartition=0 prioritymaxage=10080 prioritydecayhalflife=10080 \
    priorityfavorsmall=no dbdport=6819 storageport=3306 storageloc=slurm_acct_db boards=1 \
    state=unknown state=up default=no maxtime=unlimited allowaccounts=all oversubscribe=no \
    exclusive=no priorityjobfactor=1 prioritytier=1 gracetime=0 tresbillingweights=cpu=1";

/// A key in lower case, under the name that Slurm prefers.
pub fn key_of(key: &str) -> String {
    let key = key.to_ascii_lowercase();
    match key.as_str() {
        "features" => "feature".into(),
        "procs" => "cpus".into(),
        "shared" => "oversubscribe".into(),
        _ => key,
    }
}

#[derive(Clone, Debug)]
pub struct Setting {
    /// As written. There is one, unless the key is repeatable.
    pub pairs: Vec<Pair>,
    pub place: Place,
    /// The same for all spellings of one value.
    normal: String,
}

/// By [`key_of`]. A setting at Slurm's default is left out.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Settings(pub BTreeMap<String, Setting>);

#[derive(Clone, Debug)]
pub struct Node {
    pub name: String,
    pub place: Place,
    /// What the nodes of its line have in common.
    pub shared: Rc<Settings>,
    /// Its addresses and port.
    pub own: Settings,
}

#[derive(Clone, Debug)]
pub struct Partition {
    pub name: String,
    pub place: Place,
    pub nodes: BTreeSet<String>,
    pub settings: Settings,
}

#[derive(Clone, Debug, Default)]
pub struct Meaning {
    pub cluster: Settings,
    pub nodes: Vec<Node>,
    pub partitions: Vec<Partition>,
    /// Every other record, by its normal form.
    pub records: BTreeMap<String, Vec<Pair>>,
}

impl Setting {
    fn new(pair: Pair, place: &Place) -> Self {
        let normal = normal(&key_of(&pair.key), &pair.value);
        Self {
            pairs: vec![pair],
            place: place.clone(),
            normal,
        }
    }

    pub fn pair(&self) -> &Pair {
        &self.pairs[0]
    }
}

impl PartialEq for Setting {
    fn eq(&self, other: &Self) -> bool {
        self.normal == other.normal
    }
}

impl Eq for Setting {}

impl PartialOrd for Setting {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Setting {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.normal.cmp(&other.normal)
    }
}

impl Settings {
    pub fn get(&self, key: &str) -> Option<&str> {
        Some(&self.0.get(&key_of(key))?.pair().value)
    }

    /// A whole number. One that is not is a fault.
    pub fn number(&self, key: &str, faults: &mut Faults) -> Option<u32> {
        let setting = self.0.get(&key_of(key))?;
        let error = |_| {
            ParseError::about(
                &setting.pair().to_string(),
                "is not a whole number",
                "correct it",
            )
        };
        faults.note(&setting.place, setting.pair().value.parse().map_err(error))
    }

    /// Whether a list such as `PriorityFlags` has a word.
    pub fn lists(&self, key: &str, word: &str) -> bool {
        self.get(key)
            .is_some_and(|list| list.split(',').any(|item| item.eq_ignore_ascii_case(word)))
    }

    /// The keys whose values are not the same in `other`, with both.
    pub fn differences<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a str, Option<&'a Setting>, Option<&'a Setting>)> {
        let keys: BTreeSet<_> = self.0.keys().chain(other.0.keys()).collect();
        keys.into_iter()
            .map(|key| (key.as_str(), self.0.get(key), other.0.get(key)))
            .filter(|(_, ours, theirs)| ours != theirs)
    }

    fn set(&mut self, pair: Pair, place: &Place) {
        let (key, mut setting) = (key_of(&pair.key), Setting::new(pair, place));
        match self.0.get_mut(&key) {
            Some(first) if REPEATABLE.contains(&key.as_str()) => {
                first.normal += &format!(" {}", setting.normal);
                first.pairs.append(&mut setting.pairs);
            }
            _ => drop(self.0.insert(key, setting)),
        }
    }

    fn with(mut self, pairs: &[Pair], place: &Place) -> Self {
        pairs.iter().for_each(|pair| self.set(pair.clone(), place));
        self
    }

    fn without_defaults(mut self) -> Self {
        let defaults = || {
            DEFAULTS
                .split_whitespace()
                .filter_map(|default| default.split_once('='))
        };
        self.0
            .retain(|key, setting| !defaults().any(|default| default == (key, &setting.normal)));
        self
    }
}

fn normal(key: &str, value: &str) -> String {
    let lower = value.to_ascii_lowercase();
    let as_set = |list: &str| Vec::from_iter(list.split(',').collect::<BTreeSet<_>>()).join(",");
    match key {
        "maxtime" | "defaulttime" | "prioritymaxage" | "prioritydecayhalflife" => {
            match syntax::duration(value) {
                Ok(Some(time)) => time.0.div_ceil(60).to_string(),
                Ok(None) => "unlimited".into(),
                Err(_) => lower,
            }
        }
        "tresbillingweights" => {
            let tidy = |item: &str| match item.split_once('.') {
                Some((whole, rest)) => {
                    let (decimals, suffix) =
                        rest.split_at(rest.trim_end_matches(char::is_alphabetic).len());
                    let number = format!(
                        "{}{}.{}",
                        whole,
                        if whole.ends_with('=') { "0" } else { "" },
                        decimals.trim_end_matches('0')
                    );
                    format!("{}{suffix}", number.trim_end_matches('.'))
                }
                None => item.to_owned(),
            };
            as_set(&lower.split(',').map(tidy).collect::<Vec<_>>().join(","))
        }
        "nodes" | "nodename" => hostlist::expand(value).map_or(value.to_owned(), |names| {
            hostlist::fold(BTreeSet::from_iter(names))
        }),
        "feature" | "licenses" => as_set(value),
        "allowaccounts"
        | "accountingstorageenforce"
        | "accountingstoragetres"
        | "selecttypeparameters"
        | "priorityflags"
        | "preemptmode" => as_set(&lower),
        "clustername" | "state" | "oversubscribe" | "exclusive" | "enforcepartlimits" => lower,
        "default" | "priorityfavorsmall" => {
            (if ["yes", "true", "up", "1"].contains(&lower.as_str()) {
                "yes"
            } else {
                "no"
            })
            .into()
        }
        _ if lower == "yes" || lower == "no" => lower,
        _ => value.to_owned(),
    }
}

impl Meaning {
    pub fn of(document: &Document, file: SlurmFile, faults: &mut Faults) -> Self {
        // In other files, NodeName only says where a line applies.
        let has_nodes = file == SlurmFile::Slurm;
        let mut meaning = Self::default();
        document
            .settings()
            .for_each(|(place, pair)| meaning.cluster.set(pair.clone(), place));
        meaning.cluster = meaning.cluster.without_defaults();
        let (mut node_defaults, mut partition_defaults) =
            (Settings::default(), Settings::default());
        let mut partitions = Vec::new();
        for (place, pairs) in document.records() {
            let (head, rest) = (&pairs[0], &pairs[1..]);
            let is_default = head.value.eq_ignore_ascii_case("default");
            match key_of(&head.key).as_str() {
                "nodename" if has_nodes && is_default => {
                    node_defaults = node_defaults.with(rest, place)
                }
                "nodename" if has_nodes => {
                    let settings =
                        with_geometry(node_defaults.clone().with(rest, place), place, faults);
                    let added = meaning.add_nodes(&head.value, settings, place);
                    faults.note(place, added);
                }
                "partitionname" if is_default => {
                    partition_defaults = partition_defaults.with(rest, place)
                }
                "partitionname" => partitions.push((
                    &head.value,
                    place,
                    partition_defaults.clone().with(rest, place),
                )),
                _ => {
                    let settings = Settings::default().with(pairs, place).0.into_iter();
                    let normal: Vec<_> = settings
                        .map(|(key, setting)| format!("{key}={}", setting.normal))
                        .collect();
                    // The same line twice in gres.conf is twice as much.
                    let mut normal = normal.join(" ");
                    while meaning.records.contains_key(&normal) {
                        normal.push('+');
                    }
                    meaning.records.insert(normal, pairs.to_vec());
                }
            }
        }
        let mut names = HashSet::new();
        if let Some(again) = meaning
            .nodes
            .iter()
            .find(|node| !names.insert(node.name.as_str()))
        {
            faults.0.push(again.place.fault(ParseError::about(
                &again.name,
                "is defined twice",
                "keep one",
            )));
        }
        for (name, place, settings) in partitions {
            let partition = meaning.partition(name, place, settings);
            meaning.partitions.extend(faults.note(place, partition));
        }
        meaning
    }

    fn add_nodes(
        &mut self,
        list: &str,
        mut shared: Settings,
        place: &Place,
    ) -> Result<(), ParseError> {
        let names = hostlist::expand(list)?;
        if self.nodes.len() + names.len() > limits::HOSTLIST_NAMES {
            return Err(ParseError::new(
                format!("there are more than {} nodes", limits::HOSTLIST_NAMES),
                "check the ranges",
            ));
        }
        let mut lists = Vec::new();
        for setting in FOR_EACH_NODE.iter().filter_map(|&key| shared.0.remove(key)) {
            let Pair { key, value } = setting.pair();
            let items = match value.as_str() {
                ports if setting.pair().is("Port") && !ports.contains('[') => {
                    hostlist::expand(&format!("[{ports}]"))?
                }
                address if address.contains(':') => address.split(',').map(str::to_owned).collect(),
                hosts => hostlist::expand(hosts)?,
            };
            if items.len() != 1 && items.len() < names.len() {
                return Err(ParseError::new(
                    format!("{key} has {} items for {} nodes", items.len(), names.len()),
                    "give one for each",
                ));
            }
            lists.push((key.clone(), items));
        }
        let shared = Rc::new(shared.without_defaults());
        self.nodes
            .extend(names.into_iter().enumerate().map(|(index, name)| {
                let own: Vec<_> = lists
                    .iter()
                    .map(|(key, items)| Pair::new(key, &items[index % items.len()]))
                    .collect();
                Node {
                    name,
                    place: place.clone(),
                    shared: shared.clone(),
                    own: Settings::default().with(&own, place),
                }
            }));
        Ok(())
    }

    fn partition(
        &self,
        name: &str,
        place: &Place,
        mut settings: Settings,
    ) -> Result<Partition, ParseError> {
        if self.partitions.iter().any(|earlier| earlier.name == name) {
            return Err(ParseError::about(name, "is defined twice", "keep one"));
        }
        let nodes = self.members(settings.get("Nodes").unwrap_or_default())?;
        settings.set(Pair::new("Nodes", hostlist::fold(&nodes)), place);
        // The older key, which stands for both of its successors.
        if let Some(priority) = settings.0.remove("priority") {
            for key in ["PriorityJobFactor", "PriorityTier"] {
                settings
                    .0
                    .entry(key_of(key))
                    .or_insert_with(|| Setting::new(Pair::new(key, &priority.pair().value), place));
            }
        }
        if settings.0.get("defaulttime") == settings.0.get("maxtime") {
            settings.0.remove("defaulttime");
        }
        Ok(Partition {
            name: name.to_owned(),
            place: place.clone(),
            nodes,
            settings: settings.without_defaults(),
        })
    }

    /// The nodes in a list of hosts and node sets, or `ALL`.
    fn members(&self, list: &str) -> Result<BTreeSet<String>, ParseError> {
        let all = || self.nodes.iter().map(|node| node.name.clone());
        let expand = |list: &str| {
            if list.eq_ignore_ascii_case("all") {
                Ok(all().collect())
            } else {
                hostlist::expand(list.trim())
            }
        };
        let sets: Vec<_> = self
            .records
            .values()
            .filter(|pairs| pairs[0].is("NodeSet"))
            .collect();
        let mut members = BTreeSet::new();
        for name in expand(list)? {
            let Some(set) = sets.iter().find(|pairs| pairs[0].value == name) else {
                members.insert(name);
                continue;
            };
            for pair in set.iter() {
                if pair.is("Nodes") {
                    members.extend(expand(&pair.value)?);
                } else if pair.is("Feature") {
                    members.extend(
                        self.nodes
                            .iter()
                            .filter(|node| node.shared.lists("Feature", &pair.value))
                            .map(|node| node.name.clone()),
                    );
                }
            }
        }
        let known: HashSet<_> = self.nodes.iter().map(|node| &node.name).collect();
        match hostlist::fold(members.iter().filter(|name| !known.contains(name))) {
            unknown if unknown.is_empty() => Ok(members),
            unknown => Err(ParseError::about(
                &unknown,
                "is in no NodeName line",
                "define it, or take it out of the partition",
            )),
        }
    }
}

/// Spells out the counts that Slurm would work out from the others.
fn with_geometry(mut settings: Settings, place: &Place, faults: &mut Faults) -> Settings {
    let keys = [
        "Boards",
        "SocketsPerBoard",
        "Sockets",
        "CoresPerSocket",
        "ThreadsPerCore",
        "CPUs",
        "RealMemory",
    ];
    let [boards, per_board, sockets, cores, threads, cpus, memory] =
        keys.map(|key| settings.number(key, faults).filter(|&count| count > 0));
    let [boards, cores, threads, memory] =
        [boards, cores, threads, memory].map(|count| count.unwrap_or(1));
    let per_socket = cores.saturating_mul(threads);
    let from_cpus = cpus
        .map(|cpus| cpus / per_socket)
        .filter(|&sockets| sockets > 0);
    let sockets = per_board
        .map(|count| count.saturating_mul(boards))
        .or(sockets)
        .or(from_cpus)
        .unwrap_or(boards);
    let cpus = cpus.unwrap_or(sockets.saturating_mul(per_socket));
    settings.0.remove("socketsperboard");
    for (key, count) in keys[2..]
        .iter()
        .zip([sockets, cores, threads, cpus, memory])
    {
        settings.set(Pair::new(key, count), place);
    }
    settings
}
