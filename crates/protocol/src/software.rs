//! Modules: finding them, asking for them, and what is known of their use.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{CommandName, ImageDigest, ModuleName, ProjectName, Time, UserName};

/// With nothing to search for, everything in order of name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SearchSoftware {
    pub query: String,
    pub paging: crate::Paging,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct SoftwareFound {
    /// What was searched for instead, if the query had a slip.
    pub corrected: Option<String>,
    /// How many packages match.
    pub total: u64,
    /// The best first.
    pub items: Vec<Package>,
    pub next: Option<u64>,
    /// How many module files could not be read.
    pub broken: u64,
}

/// The versions of one module.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Package {
    pub name: String,
    pub about: String,
    /// Whose it is, unless it is the site's.
    pub project: Option<String>,
    /// A few, with those that match first.
    pub commands: Vec<String>,
    /// The newest first.
    pub versions: Vec<PackageVersion>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PackageVersion {
    pub module: String,
    /// Any one of these lines loads it.
    pub load: Vec<String>,
    pub deprecated: Option<String>,
    /// Of a container's image.
    pub digest: Option<String>,
}

/// Opens a ticket of level L2.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RequestSoftware {
    pub name: String,
    /// What it is for, which version, and where it comes from.
    #[serde(default)]
    pub text: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetSoftwareUse {
    /// One module, or every version of it.
    pub module: Option<String>,
    /// By default a year ago.
    pub since: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SoftwareUse {
    pub since: Time,
    /// The first load on record. Nothing is known of the time before it.
    pub recorded_since: Option<Time>,
    /// Those with the most users first.
    pub used: Vec<ModuleUse>,
    /// What has been there all that time, and nobody has loaded.
    pub unused: Vec<UnusedModule>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ModuleUse {
    pub module: String,
    pub jobs: u64,
    pub last: Time,
    /// The latest first.
    pub users: Vec<ModuleUser>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ModuleUser {
    pub user: UserName,
    pub jobs: u64,
    pub last: Time,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct UnusedModule {
    pub module: String,
    /// Null if it has never been loaded.
    pub last: Option<Time>,
}

/// A module that a job had loaded.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct JobModule {
    pub module: String,
    /// Of a container's image.
    pub digest: Option<String>,
}

/// The reply is its recent users, who are told.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeprecateModule {
    pub module: String,
    /// `None` takes the deprecation back.
    pub message: Option<String>,
}

/// Makes or withdraws a module that is one project's own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PublishModule {
    pub project: ProjectName,
    pub module: ModuleName,
    /// `None` withdraws it.
    pub offer: Option<Offer>,
}

/// What a module gives. It is only data: hpcsite writes the Lua.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offer {
    pub about: String,
    pub commands: Vec<CommandName>,
    pub payload: Payload,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Payload {
    /// A folder, and those of the usual folders in it that it has.
    Prefix { path: PathBuf, parts: Vec<String> },
    /// Without commands, the module's name runs it.
    Image { path: PathBuf, digest: ImageDigest },
}
