//! The catalogue of modules, their use, and the modules that projects publish.

use std::cmp::Reverse;
use std::sync::PoisonError;

use desk::Fix;
use protocol::{
    DeprecateModule, GetProjects, GetSoftwareUse, PublishModule, Refusal, RefusalKind, Reply,
    Request, SoftwareUse, Stage, UnusedModule,
};
use site::text::quoted;
use site::{Seconds, Time, UserName};
use software::{Catalogue, Draft, Mark, Shelf, Sources, Tree};

use super::{Done, Errand};

const YEAR: Seconds = Seconds(365 * Seconds::DAY.0);

impl Errand<'_> {
    pub(super) fn run_for_software(&self, request: Request) -> Done<Reply> {
        let caller = self.caller.clone();
        Ok(match request {
            Request::SearchSoftware(search) => {
                let whose = |project: &str| self.viewer.sees_modules_of(project);
                let found = self
                    .catalogue()
                    .search(&search.query, search.paging, &whose);
                Reply::SearchSoftware(found.into())
            }
            Request::RequestSoftware(ask) => {
                let ticket = (self.door)
                    .change(move |centre, now| centre.request_software(&caller, *ask, now))?;
                Reply::RequestSoftware(ticket.into())
            }
            Request::GetSoftwareUse(get) => Reply::GetSoftwareUse(self.software_use(&get)?.into()),
            Request::DeprecateModule(ask) => Reply::DeprecateModule(self.deprecate(*ask)?.into()),
            Request::PublishModule(ask) => Reply::PublishModule(self.publish(*ask)?.into()),
            request => self.run_for_desk(request)?,
        })
    }

    fn tree(&self) -> Tree {
        Tree::of(&self.site, self.door.home())
    }

    fn catalogue(&self) -> Catalogue {
        let modulepath = std::env::var("MODULEPATH").unwrap_or_default();
        Catalogue::open(&Sources::new(Some(self.tree()), &modulepath).cached_in(self.door.home()))
    }

    pub(super) fn module_warnings(&self, script: &str) -> Vec<String> {
        match software::loads_modules(script.as_bytes()) {
            true => {
                (self.catalogue()).warnings(script, &|project| self.viewer.sees_modules_of(project))
            }
            false => Vec::new(),
        }
    }

    /// Names the module, where the fix for a missing command or module could only say to find one.
    pub(super) fn fix_by_module(&self, fix: &Fix) -> Option<String> {
        let whose = |project: &str| self.viewer.sees_modules_of(project);
        let seen = fix.seen.as_deref()?;
        match &*fix.failure {
            desk::fix::COMMAND => self.catalogue().fix_for_command(seen, &whose),
            desk::fix::MODULE => self.catalogue().fix_for_module(seen, &whose),
            _ => None,
        }
    }

    fn software_use(&self, GetSoftwareUse { module, since }: &GetSoftwareUse) -> Done<SoftwareUse> {
        self.door.loads.catch_up();
        let (since, only) = (since.unwrap_or(Time::now() - YEAR), module.as_deref());
        let (mut used, spans) = (self.door)
            .read(|store| Ok((store.module_uses(only, since)?, store.module_spans()?)))?;
        used.sort_by_key(|one| Reverse((one.users.len(), one.jobs)));
        let is_asked = |name: &str| {
            let rest = only.map_or(Some(""), |only| name.strip_prefix(only));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let catalogue = self.catalogue();
        let mut modules = catalogue.modules(&|_| true);
        modules.retain(|&(name, written)| written < since && is_asked(name));
        modules.dedup_by_key(|&mut (name, _)| name);
        let unused = modules.into_iter().map(|(name, _)| UnusedModule {
            module: name.to_owned(),
            last: spans.get(name).map(|&(_, last)| last),
        });
        Ok(SoftwareUse {
            since,
            recorded_since: spans.values().map(|&(first, _)| first).min(),
            unused: unused
                .filter(|one| one.last.is_none_or(|last| last < since))
                .collect(),
            used,
        })
    }

    fn deprecate(&self, ask: DeprecateModule) -> Done<Vec<UserName>> {
        let (catalogue, tree, module) = (self.catalogue(), self.set_up_tree()?, &ask.module);
        let is_it =
            |name: &str| name == module || name.rsplit_once('/').is_some_and(|n| n.0 == module);
        let modules = catalogue.modules(&|_| true);
        if ask.message.is_some() && !modules.iter().any(|(name, _)| is_it(name)) {
            let near = catalogue.nearest_load(module, &|_| true);
            let remedy = match near.as_ref().and_then(|line| line.rsplit(' ').next()) {
                Some(meant) => format!("did you mean {meant}?"),
                None => "`hpcsite software search` lists them".to_owned(),
            };
            let cause = format!("there is no module {}", quoted(module));
            return Err(Refusal::new(RefusalKind::Missing, cause, remedy));
        }
        self.door.loads.catch_up();
        let _alone = (self.door.recent.publishing.lock()).unwrap_or_else(PoisonError::into_inner);
        if !tree.deprecate(module, ask.message.as_deref())? {
            return Ok(Vec::new());
        }
        let caller = self.caller.clone();
        (self.door).change(move |centre, now| centre.tell_of_deprecation(&caller, &ask, now))
    }

    fn set_up_tree(&self) -> Done<Tree> {
        let tree = self.tree();
        tree.init().exists().then_some(tree).ok_or_else(|| {
            let remedy = "an administrator does that with `hpcsite software apply`";
            Refusal::new(
                RefusalKind::Missing,
                "the centre's software is not set up",
                remedy,
            )
        })
    }

    fn publish(
        &self,
        PublishModule {
            project,
            module,
            offer,
        }: PublishModule,
    ) -> Done<()> {
        let tree = self.set_up_tree()?;
        let found = self.call(GetProjects::named(project.as_str()))?.pop();
        let is_open = |view: &protocol::ProjectView| offer.is_none() || view.stage == Stage::Active;
        let project = found.filter(is_open).map(|view| view.name).ok_or_else(|| {
            let cause = format!("there is no active project {project}");
            Refusal::new(
                RefusalKind::Project,
                cause,
                "`hpcsite project list` shows yours",
            )
        })?;
        let _alone = (self.door.recent.publishing.lock()).unwrap_or_else(PoisonError::into_inner);
        let what = match offer {
            None => Shelf::of_project(&tree, &project)
                .withdraw(&module)
                .map(|()| "removed")?,
            Some(offer) => {
                let (draft, catalogue) =
                    (Draft::offered(&tree, &module, &offer)?, self.catalogue());
                let sites = catalogue.modules(&|_| false);
                if sites.iter().any(|(name, _)| *name == module.as_str()) {
                    let cause = format!("the site has a module {module}, which yours may not hide");
                    let remedy = format!("give yours another version, such as {module}-{project}");
                    return Err(Refusal::new(RefusalKind::Conflict, cause, remedy));
                }
                Shelf::open_for(&tree, &project)?.publish(&draft, &Mark::Added)?;
                "published"
            }
        };
        let (caller, what) = (self.caller.clone(), format!("{what} the module {module}"));
        (self.door).change(move |centre, now| Ok(centre.log(&caller, Some(project), what, now)?))
    }
}
