//! The frozen component covers the frozen WIT, and links against a contract that has grown.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use wasmtime::component::types::{ComponentInstance, ComponentItem};
use wasmtime::component::{Component, Linker, ResourceType};
use wasmtime::{Engine, Store};

use super::{COMPONENT, files, fixture, parse};

static COMPILED: LazyLock<Component> = LazyLock::new(|| Component::new(&Engine::default(), COMPONENT).unwrap());

/// The interfaces that the component imports.
fn imports() -> Vec<(String, ComponentInstance)> {
    let ty = COMPILED.component_type();
    let instances = ty.imports(COMPILED.engine()).map(|(name, import)| match import.ty {
        ComponentItem::ComponentInstance(instance) => (name.to_owned(), instance),
        _ => panic!("{name} is not an interface"),
    });
    instances.collect()
}

/// Each function of the frozen WIT, by the names that a component gives it and its interface.
fn declared() -> BTreeSet<(String, String)> {
    let wit = String::from_utf8(files(&fixture("1.0/component/wit")).into_values().flatten().collect()).unwrap();
    let (mut interface, mut resource, mut functions) = ("", None, BTreeSet::new());
    for line in wit.lines() {
        let words: Vec<_> = line.split([' ', ':', '(', '%']).filter(|word| !word.is_empty()).collect();
        match words[..] {
            ["interface", name, "{"] => interface = name,
            ["resource", name, "{"] => resource = Some(name),
            ["}"] => resource = None,
            _ => {}
        }
        let function = match (&words[..], resource) {
            (["constructor", ..], Some(of)) => Some(format!("[constructor]{of}")),
            ([name, "static", "func", ..], Some(of)) => Some(format!("[static]{of}.{name}")),
            ([name, "func", ..], Some(of)) => Some(format!("[method]{of}.{name}")),
            ([name, "func", ..], None) => Some((*name).to_owned()),
            _ => None,
        };
        functions.extend(function.map(|function| (format!("bulkhead:provider/{interface}@1.0.0"), function)));
    }
    functions
}

/// A linker drops the imports that nothing calls, so each of these has a caller.
#[test]
fn the_component_imports_every_function_of_its_contract() {
    let (exported, declared): (BTreeSet<_>, _) = declared().into_iter().partition(|it| it.0.contains("/resources@"));
    let mut imported = BTreeSet::new();
    for (interface, items) in imports().iter().filter(|(name, _)| name.starts_with("bulkhead:")) {
        let functions =
            items.exports(COMPILED.engine()).filter(|(_, it)| matches!(it.ty, ComponentItem::ComponentFunc(_)));
        imported.extend(functions.map(|(name, _)| (interface.clone(), name.to_owned())));
    }
    assert_eq!(imported, declared);
    assert_eq!((imported.len(), exported.len()), (39, 10));
}

/// A host of that `version`, in which each interface has one more function, and each resource one more method.
fn grown_host(version: &str) -> wasmtime::Result<Linker<()>> {
    let mut linker = Linker::new(COMPILED.engine());
    for (name, items) in imports() {
        let mut interface = linker.instance(&name.replace("1.0.0", version))?;
        let mut functions = vec!["novelty".to_owned()];
        for (name, item) in items.exports(COMPILED.engine()) {
            match item.ty {
                ComponentItem::ComponentFunc(_) => functions.push(name.into()),
                ComponentItem::Resource(_) => {
                    interface.resource(name, ResourceType::host::<()>(), |_, _| Ok(()))?;
                    functions.push(format!("[method]{name}.novelty"));
                }
                _ => {}
            }
        }
        for name in functions {
            interface.func_new(&name, |_, _, _, _| wasmtime::bail!("`describe` needs no import"))?;
        }
    }
    Ok(linker)
}

/// Growth rests on how wasmtime matches versions, so an upgrade of it must pass this.
#[test]
fn the_component_runs_under_a_later_minor_version_but_not_a_later_major_one() -> wasmtime::Result<()> {
    let mut store = Store::new(COMPILED.engine(), ());
    let instance = grown_host("1.1.0")?.instantiate(&mut store, &COMPILED)?;
    let resources = COMPILED.get_export_index(None, "bulkhead:provider/resources@1.1.0").unwrap();
    let describe = COMPILED.get_export_index(Some(&resources), "describe").unwrap();
    let (schema,) = instance.get_typed_func::<(), (String,)>(&mut store, describe)?.call(&mut store, ())?;
    assert_eq!(parse(&schema)["name"], "frozen");

    let refusal = grown_host("2.0.0")?.instantiate(&mut store, &COMPILED).unwrap_err();
    assert!(refusal.to_string().contains("bulkhead:provider/"), "{refusal}");
    Ok(())
}
