//! `[software]`.

use super::nodes::{Hardware, plain};
use super::value::{Table, Value};
use crate::{
    Container, Declared, ModuleName, Origin, ParseError, Role, Software, Target, Toolchain,
    software_path, suggest,
};

pub fn read(table: &Table, hardware: &Hardware) -> Software {
    let path = |key| table.get(key)?.read(software_path);
    let paths = |key| Vec::from_iter((table.items(key).iter()).flat_map(|v| v.read(software_path)));
    let program = |key, usual: &str| {
        let given = Some(words(table, key)).filter(|words| !words.is_empty());
        given.unwrap_or_else(|| vec![usual.to_owned()])
    };
    let entries = |key| table.get(key).and_then(Value::named).unwrap_or_default();
    let mut declared: Vec<Declared> = Vec::new();
    for (key, name, origin) in [
        ("packages", versioned as Name, package as Read),
        ("containers", versioned, container),
        ("toolchains", environment_name, toolchain),
    ] {
        for entry in entries(key) {
            let Some(new) = declaration(&entry, name, origin, hardware) else {
                continue;
            };
            if declared.iter().any(|old| old.module == new.module) {
                entry.error(format!("{} is declared twice", new.module), "keep one");
            }
            declared.push(new);
        }
    }
    let target = |entry: &Value| {
        let (node_type, table) = (
            entry.read_key(|n| compute_type(n, hardware)),
            entry.table()?,
        );
        let arch = |value: &Value| value.read(|text| plain(text, "processor"));
        Some(Target {
            arch: table.get("arch").and_then(arch),
            defaults: defaults(&table),
            node_type: node_type?,
        })
    };
    Software {
        root: path("root"),
        modulepath: paths("modulepath"),
        loads: path("loads"),
        project: table.parse("project"),
        build: words(table, "build"),
        lmod: path("lmod"),
        easybuild: program("easybuild", "eb"),
        apptainer: program("apptainer", "apptainer"),
        easyconfigs: paths("easyconfigs"),
        binds: paths("binds"),
        notebook: table.parse_each("notebook"),
        defaults: defaults(table),
        targets: entries("targets").iter().filter_map(target).collect(),
        declared,
    }
}

type Name = fn(&str) -> Result<ModuleName, ParseError>;
type Read = fn(&Table, &ModuleName) -> Option<Origin>;

fn declaration(entry: &Value, name: Name, origin: Read, hardware: &Hardware) -> Option<Declared> {
    let (module, table) = (entry.read_key(name)?, entry.table()?);
    let types = table.items("types");
    let mut types =
        Vec::from_iter((types.iter()).flat_map(|v| v.read(|name| compute_type(name, hardware))));
    types.sort();
    types.dedup();
    Some(Declared {
        about: text(&table, "about").unwrap_or_default(),
        test: text(&table, "test"),
        origin: origin(&table, &module)?,
        types,
        module,
    })
}

fn versioned(text: &str) -> Result<ModuleName, ParseError> {
    text.parse::<ModuleName>()?.for_publishing()
}

fn environment_name(text: &str) -> Result<ModuleName, ParseError> {
    let name = plain(text.strip_prefix("PrgEnv-").unwrap_or(text), "toolchain")?;
    format!("PrgEnv-{name}").parse()
}

fn package(table: &Table, module: &ModuleName) -> Option<Origin> {
    let mut given = ["easyconfig", "prefix", "spack"]
        .into_iter()
        .filter_map(|key| table.get(key));
    let first = given.next();
    if let Some((first, second)) = first.zip(given.next()) {
        let cause = format!("{module} has both {} and {}", first.key, second.key);
        second.error(cause, "keep one");
    }
    let origin = match first {
        Some(value) if value.key == "prefix" => Origin::Prefix(value.read(software_path)?),
        Some(value) if value.key == "spack" => Origin::Spack(value.read(operand)?),
        Some(value) => Origin::Easyconfig(value.read(operand)?),
        None => Origin::Easyconfig(format!("{}.eb", module.as_str().replace('/', "-"))),
    };
    if let (Origin::Easyconfig(_), Some(about)) = (&origin, table.get("about")) {
        about.warn("its easyconfig describes it", "remove this");
    }
    Some(origin)
}

fn container(table: &Table, _: &ModuleName) -> Option<Origin> {
    let image = |text: &str| match text.contains("://") || text.starts_with('/') {
        true => operand(text),
        false => Err(ParseError::about(
            text,
            "is neither a full path nor a registry's reference",
            "start it with / or with docker://",
        )),
    };
    Some(Origin::Container(Container {
        digest: table.parse("digest"),
        commands: table.parse_each("commands"),
        image: table.get("image")?.read(image)?,
    }))
}

fn toolchain(table: &Table, _: &ModuleName) -> Option<Origin> {
    let compiler = |key| {
        let words = words(table, key);
        let is_wrapper = |program: &String| Toolchain::WRAPPERS.contains(&program.as_str());
        if let Some(value) = table
            .get(key)
            .filter(|_| words.first().is_some_and(is_wrapper))
        {
            value.error(
                "this would run itself",
                "name the compiler, or give its path",
            );
        }
        words
    };
    let name = |text: &str| {
        let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let fault = || ParseError::about(text, "is no variable", "use letters, digits and '_'");
        let is_valid = is_plain && text.starts_with(|c: char| !c.is_ascii_digit());
        is_valid.then(|| text.to_owned()).ok_or_else(fault)
    };
    let variable = |entry: &Value| entry.read_key(name).zip(entry.read(line));
    let variables = table.get("environment").and_then(Value::named);
    Some(Origin::Toolchain(Toolchain {
        modules: table.parse_each("modules"),
        compilers: ["cc", "cxx", "fortran"].map(compiler),
        arch_flag: text(table, "arch_flag").unwrap_or_else(|| "-march=".to_owned()),
        libraries: words(table, "libraries"),
        environment: variables.iter().flatten().filter_map(variable).collect(),
    }))
}

fn defaults(table: &Table) -> Vec<ModuleName> {
    let mut all: Vec<ModuleName> = Vec::new();
    for item in table.items("defaults") {
        let Some(module) = item.read(versioned) else {
            continue;
        };
        if let Some(other) = all.iter().find(|other| other.package() == module.package()) {
            item.error(format!("{other} is the default already"), "keep one");
        }
        all.push(module);
    }
    all
}

fn compute_type(name: &str, hardware: &Hardware) -> Result<String, ParseError> {
    let computing = hardware.types.iter().filter(|t| t.role == Role::Compute);
    let names: Vec<_> = computing.map(|kind| kind.name.as_str()).collect();
    if names.contains(&name) {
        return Ok(name.to_owned());
    }
    let remedy = match suggest::nearest(name, names.iter().copied()) {
        Some(meant) => format!("did you mean \"{meant}\"?"),
        None => format!("the types are {}", names.join(", ")),
    };
    Err(ParseError::about(
        name,
        "is no type of compute node",
        remedy,
    ))
}

fn line(text: &str) -> Result<String, ParseError> {
    match text.contains(char::is_control) {
        true => Err(ParseError::about(text, "is not one line", "join it up")),
        false => Ok(text.to_owned()),
    }
}

/// What a program must not take for an option.
fn operand(text: &str) -> Result<String, ParseError> {
    match text.is_empty() || text.starts_with('-') {
        true => Err(ParseError::about(text, "names nothing", "give a name")),
        false => line(text),
    }
}

fn text(table: &Table, key: &str) -> Option<String> {
    table.get(key)?.read(|text| Ok(text.to_owned()))
}

/// A list has one word in each item. A string alone is split at its spaces.
fn words(table: &Table, key: &str) -> Vec<String> {
    let items = Vec::from_iter(table.items(key).iter().flat_map(|item| item.read(line)));
    match &items[..] {
        [only] if !table.get(key).is_some_and(Value::is_list) => {
            only.split_whitespace().map(str::to_owned).collect()
        }
        _ => items,
    }
}
