//! What the site file declares and the tree lacks, in the order of making it.

use std::num::NonZero;

use serde::Serialize;
use site::{Declared, ModuleName, Origin, Role, Site};

use crate::easybuild;
use crate::setup::{self, Change};
use crate::{Catalogue, Error, Mark, Order, Result, Shelf, Sources, Tree};

#[derive(Debug, Default, Serialize)]
pub struct Plan {
    /// The hook, the targets and the rest of what is generated.
    pub files: Vec<Change>,
    /// Each comes after all that it waits for.
    pub steps: Vec<Step>,
    /// How many declared modules are there already.
    pub published: usize,
    /// Published from a declaration that has gone. They stay until they are removed.
    pub undeclared: Vec<String>,
    /// Why some declarations have no step.
    pub faults: Vec<Error>,
}

#[derive(Debug, Serialize)]
pub struct Step {
    pub module: ModuleName,
    pub node_type: Option<String>,
    /// `build`, `register`, `fetch` or `generate`.
    pub action: &'static str,
    /// The dependencies that it builds too.
    pub builds: Vec<String>,
    /// The positions of the steps that must succeed first.
    pub needs: Vec<usize>,
    /// Those of the steps that build a dependency of its own, and so must end first.
    pub follows: Vec<usize>,
    /// Otherwise it is quick, and is done on the spot.
    pub is_job: bool,
    #[serde(skip)]
    pub order: Order,
}

impl Step {
    /// Such as `zlib/1.3 on gpu`.
    pub fn label(&self) -> String {
        let on = self.node_type.iter().map(|name| format!(" on {name}"));
        self.module.to_string() + &String::from_iter(on)
    }

    /// Whether what it publishes is seen from where `later` is.
    fn serves(&self, later: &Order) -> bool {
        self.node_type.is_none() || self.node_type == later.node_type
    }
}

fn orders(site: &Site, tree: &Tree, declared: &Declared) -> Vec<Order> {
    let usual = site.partition(site.default_partition()).nodes.first();
    let usual = usual.map(|&node| &site.type_of(node).name);
    let target = (site.software.targets.iter()).find(|target| Some(&target.node_type) == usual);
    let types = declared.types.iter().cloned().map(Some);
    let order = |node_type| Order {
        tree: tree.clone(),
        declared: declared.clone(),
        node_type,
        arch: target
            .and_then(|target| target.arch.clone())
            .unwrap_or_default(),
        needs: Vec::new(),
        offer: None,
    };
    let for_all = declared.types.is_empty().then_some(None);
    types.chain(for_all).map(order).collect()
}

/// EasyBuild takes seconds over each, so several are asked at once.
fn ask_easybuild(orders: &mut [Order]) -> Vec<Result<()>> {
    let ask = |order: &mut Order| {
        if let Origin::Easyconfig(easyconfig) = &order.declared.origin {
            let (module, node_type) = (&order.declared.module, order.node_type.as_deref());
            order.needs = easybuild::needs(&order.tree, module, easyconfig, node_type)?;
        }
        Ok(())
    };
    let threads = std::thread::available_parallelism()
        .map_or(1, NonZero::get)
        .min(8);
    let share = orders.len().div_ceil(threads).max(1);
    let mut outcomes = vec![Ok(()); orders.len()];
    std::thread::scope(|scope| {
        for (orders, outcomes) in orders.chunks_mut(share).zip(outcomes.chunks_mut(share)) {
            scope.spawn(move || {
                orders
                    .iter_mut()
                    .zip(outcomes)
                    .for_each(|(o, out)| *out = ask(o))
            });
        }
    });
    outcomes
}

impl Plan {
    pub fn make(site: &Site, tree: &Tree) -> Result<Plan> {
        let mut plan = Plan {
            files: setup::changes(site, tree)?,
            undeclared: undeclared(site, tree),
            ..Plan::default()
        };
        let all = site
            .software
            .declared
            .iter()
            .flat_map(|one| orders(site, tree, one));
        let (published, mut missing): (Vec<_>, Vec<_>) = all.partition(Order::is_published);
        plan.published = published.len();
        let outcomes = ask_easybuild(&mut missing);
        let mut faults = outcomes.into_iter().map(Result::err);
        missing.retain(|_| {
            let fault = faults.next().flatten();
            let is_sound = fault.is_none();
            plan.faults
                .extend(fault.filter(|fault| !plan.faults.contains(fault)));
            is_sound
        });
        // A dependency needs less than what depends on it.
        missing.sort_by_key(|order| {
            let is_toolchain = matches!(order.declared.origin, Origin::Toolchain(_));
            (is_toolchain, order.node_type.is_some(), order.needs.len())
        });
        let modulepath = std::env::var("MODULEPATH").unwrap_or_default();
        let catalogue = Catalogue::open(&Sources {
            indexes: Vec::new(),
            ..Sources::new(Some(tree.clone()), &modulepath)
        });
        for order in missing {
            match plan.step(order, &catalogue) {
                Ok(step) => plan.steps.push(step),
                Err(fault) => plan.faults.push(fault),
            }
        }
        let software = &site.software;
        let defaults = software.targets.iter().flat_map(|target| &target.defaults);
        for module in defaults.chain(&software.defaults).chain(&software.notebook) {
            let is_declared = software
                .declared
                .iter()
                .any(|one| answers(&one.module, module));
            let is_needed = plan
                .steps
                .iter()
                .any(|step| step.builds.contains(&module.to_string()));
            if !(is_declared || is_needed || catalogue.has(module.as_str(), &|_| false)) {
                plan.faults
                    .push(unknown(module, "[software] names", &catalogue));
            }
        }
        Ok(plan)
    }

    fn step(&self, order: Order, catalogue: &Catalogue) -> Result<Step> {
        let earlier = || {
            self.steps
                .iter()
                .enumerate()
                .filter(|(_, s)| s.serves(&order))
        };
        let (module, origin) = (&order.declared.module, &order.declared.origin);
        let (mut needs, mut follows, mut builds) = (Vec::new(), Vec::new(), Vec::new());
        for need in order
            .needs
            .iter()
            .filter(|need| need.module != module.as_str())
        {
            let own = earlier().rfind(|(_, step)| step.module.as_str() == need.module);
            // Should the first fail, the next builds it, so each waits for all before it.
            let lacks = |step: &Step| step.order.needs.contains(need);
            let sharers = Vec::from_iter(earlier().filter(|(_, s)| lacks(s)).map(|(at, _)| at));
            match own {
                Some((at, _)) => needs.push(at),
                None if need.is_built => {}
                None if sharers.is_empty() => builds.push(need.module.clone()),
                None => follows.extend(sharers),
            }
        }
        if let Origin::Toolchain(toolchain) = origin {
            for wanted in &toolchain.modules {
                let makes = |step: &Step| {
                    answers(&step.module, wanted) || step.builds.contains(&wanted.to_string())
                };
                match earlier().find(|(_, step)| makes(step)) {
                    Some((at, _)) => needs.push(at),
                    None if catalogue.has(wanted.as_str(), &|_| false) => {}
                    None => return Err(unknown(wanted, &format!("{module} needs"), catalogue)),
                }
            }
        }
        for positions in [&mut needs, &mut follows] {
            positions.sort_unstable();
            positions.dedup();
        }
        follows.retain(|at| !needs.contains(at));
        let action = match origin {
            Origin::Easyconfig(_) => "build",
            Origin::Prefix(_) | Origin::Spack(_) => "register",
            Origin::Container(_) => "fetch",
            Origin::Toolchain(_) => "generate",
        };
        Ok(Step {
            module: module.clone(),
            node_type: order.node_type.clone(),
            is_job: matches!(origin, Origin::Easyconfig(_))
                || order.node_type.is_some()
                || needs.iter().any(|&at| self.steps[at].is_job),
            action,
            builds,
            needs,
            follows,
            order,
        })
    }
}

fn answers(module: &ModuleName, wanted: &ModuleName) -> bool {
    module == wanted || module.package() == wanted.as_str()
}

fn unknown(module: &ModuleName, who: &str, catalogue: &Catalogue) -> Error {
    let near = catalogue.nearest_load(module.as_str(), &|_| false);
    let meant = near.as_ref().and_then(|line| line.rsplit(' ').next());
    Error::new(
        format!("{who} {module}, which is neither there nor declared"),
        meant.map_or("declare it under [software.packages]".to_owned(), |meant| {
            format!("did you mean {meant}?")
        }),
    )
}

fn undeclared(site: &Site, tree: &Tree) -> Vec<String> {
    let computing = site
        .node_types
        .iter()
        .filter(|kind| kind.role == Role::Compute);
    let mut found = Vec::new();
    for scope in [None]
        .into_iter()
        .chain(computing.map(|kind| Some(&kind.name)))
    {
        let is_here =
            |one: &&Declared| scope.map_or(one.types.is_empty(), |t| one.types.contains(t));
        let declared = || site.software.declared.iter().filter(is_here);
        for (module, mark) in Shelf::of_site(tree, scope.map(String::as_str)).contents() {
            if matches!(mark, Mark::Declared(_)) && declared().all(|one| one.module != module) {
                found.push(scope.map_or(module.to_string(), |name| format!("{module} on {name}")));
            }
        }
    }
    found
}
