//! Tests that input which is too deep or too large gets an error, and that input which is merely large stays cheap.

use std::cell::RefCell;

use bulkhead_config::{Evaluator, Module, Reference};
use bulkhead_model::{Diagnostic, Value};

use crate::support::{assert_contains, eval, eval_with, load, load_error, project};

/// Runs `test` on half the stack that a thread has by default, which leaves the rest to callers.
fn on_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(1 << 20).spawn(test).expect("a thread").join().expect("no panic");
}

/// The pairs of texts that go before and after an expression to nest it one level deeper.
const WRAPPERS: [(&str, &str); 12] = [
    ("[", "]"),
    ("(", ")"),
    ("{ a = ", " }"),
    ("abs(", ")"),
    ("try(", ")"),
    ("-", ""),
    ("true ? 1 : ", ""),
    ("\"a${", "}\""),
    ("[1, 1][", "]"),
    ("[for x in [1] : ", "][0]"),
    ("\"%{ for x in [1] }${", "}%{ endfor }\""),
    ("1 * 1 + ", ""),
];

fn wrap((before, after): (&str, &str), levels: usize) -> String {
    format!("{}1{}", before.repeat(levels), after.repeat(levels))
}

#[test]
fn nesting_of_any_kind_and_depth_ends_in_a_value_or_a_limit() {
    on_small_stack(|| {
        for wrapper in WRAPPERS {
            assert!(eval(&wrap(wrapper, 30)).is_ok(), "{wrapper:?}");
            for levels in [62, 63, 64] {
                if let Err(error) = eval(&wrap(wrapper, levels)) {
                    assert_contains(&error, "the limit of");
                }
            }
            assert_contains(&eval(&wrap(wrapper, 100_000)).unwrap_err(), "the limit of");
        }
        assert_contains(&load_error(&"a {\n".repeat(100_000)), "limit of 64 levels");
        assert_contains(&eval(&format!("[1]{}", "[*]".repeat(100_000))).unwrap_err(), "limit of 256 levels");
        assert_contains(&eval(&format!("{{}}{}", ".a".repeat(100_000))).unwrap_err(), "no attribute `a`");
        let sums = format!("{}1{}{}", "[for x in [1] : ".repeat(60), " + 1".repeat(120), "][0]".repeat(60));
        assert_eq!(eval(&sums), Ok(121.into()));
    });
}

#[test]
fn a_template_that_calls_itself_ends() {
    on_small_stack(|| {
        let call = "templatefile(\"t\", {})";
        for (before, after) in WRAPPERS {
            let dir = project(&[("t", &format!("${{{}{call}{}}}", before.repeat(25), after.repeat(25)))]);
            if let Err(error) = eval_with(&Evaluator::new(dir.path()), call) {
                assert_contains(&error, "the limit of");
            }
        }
        let dir = project(&[("t", &format!("${{{call}}}"))]);
        assert_contains(&eval_with(&Evaluator::new(dir.path()), call).unwrap_err(), "limit of 256 levels");
        let dir = project(&[("t", &format!("${{true ? 1 : {call}}}").repeat(2))]);
        assert_eq!(eval_with(&Evaluator::new(dir.path()), call), Ok("11".into()));
    });
}

/// Evaluates `length` locals in order, each of which is `link` with the one before in place of `_`.
fn chain(link: &str, length: usize) -> Result<Value, Diagnostic> {
    let links = (1..=length).map(|n| format!("l{n} = {}\n", link.replace('_', &format!("local.l{}", n - 1))));
    let module = load(&format!("locals {{\nl0 = 1\n{}}}", links.collect::<String>()));
    let mut previous = Value::from(1);
    for n in 1..=length {
        let local = &module.locals[&*format!("l{n}")];
        previous = Evaluator::new(".").evaluate(&local.value, &|_: &Reference| Ok(previous.clone()))?;
    }
    Ok(previous)
}

#[test]
fn a_chain_of_locals_cannot_build_a_value_without_bound() {
    on_small_stack(|| {
        assert_eq!(chain("_", 100_000), Ok(1.into()));
        assert_contains(&chain("[_]", 100).unwrap_err(), "limit of 50 levels");
        assert_contains(&chain("true ? null : [_]", 100).unwrap_err(), "limit of 50 levels");
        assert_contains(&chain("[_, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _]", 9).unwrap_err(), "parts");
        assert_contains(&chain("\"${_}${_}\"", 100).unwrap_err(), "limit of 64 MiB");
    });
}

#[test]
fn a_function_cannot_allocate_without_bound() {
    let calls = [
        "setproduct(range(1000), range(1000), range(1000))",
        "format(\"%999999999999d\", 1)",
        "format(\"%.999999999f\", 1)",
        "jsondecode(\"[${replace(format(\"%9999s\", \"\"), \" \", join(\",\", range(10, 120)))}]\")",
        "regex(replace(format(\"%9999s\", \"\"), \" \", format(\"%99s\", \"\")), \"\")",
        "regex(\"(((a{100}){100}){100}){100}\", \"\")",
        "indent(999999999999, \"\\n\")",
        "replace(format(\"%9999s\", \"\"), \"\", format(\"%9999s\", \"\"))",
        "jsondecode(\"${join(\"\", [for n in range(99) : \"[\"])}${join(\"\", [for n in range(99) : \"]\"])}\")",
    ];
    for call in calls {
        assert_contains(&eval(&format!("try({call}, 1)")).unwrap_err(), "the limit of");
    }
}

#[test]
fn a_key_that_the_state_could_not_hold_is_refused() {
    assert_contains(&eval(r#"[{ "$serde_json::private::Number" = "x" }]"#).unwrap_err(), "no key may start with");
}

#[test]
fn a_file_past_the_limit_is_refused() {
    let dir = project(&[]);
    std::fs::File::create(dir.path().join("big.tf")).unwrap().set_len((32 << 20) + 1).unwrap();
    assert_contains(&Module::load(dir.path()).unwrap_err(), "big.tf is larger than the limit of 32 MiB");
}

#[test]
fn errors_past_a_hundred_are_counted() {
    let errors = Module::parse("main.tf", &"locals { a = 1 }\n".repeat(1000)).unwrap_err();
    assert_eq!(errors.len(), 101);
    assert_eq!(errors[100].summary, "899 more errors are not shown");
}

/// This test would take many minutes if indexing walked over the whole collection.
#[test]
fn each_of_many_instances_can_index_as_many() {
    const COUNT: i64 = 50_000;
    let entries: String = (0..COUNT).map(|n| format!("k{n} = {n}\n")).collect();
    let module = load(&format!(
        r#"resource "a" "b" {{}}
        variable "n" {{}}
        variable "map" {{ default = {{ {entries} }} }}
        locals {{ result = a.b[var.n].id + element(a.b, var.n).id - lookup(var.map, "k${{var.n}}") + length(a.b) }}"#
    ));
    let instances = Value::tuple((0..COUNT).map(|n| Value::object([("id", n.into())])));
    let evaluator = Evaluator::new(".");
    let index = RefCell::new(Value::NULL);
    let scope = |reference: &Reference| match reference {
        Reference::Variable(name) => Ok(module.variables[name].default.clone().unwrap_or(index.borrow().clone())),
        _ => Ok(instances.clone()),
    };
    for n in 0..COUNT {
        index.replace(n.into());
        assert_eq!(evaluator.evaluate(&module.locals["result"].value, &scope), Ok((n + COUNT).into()));
    }
}

/// The scope counts how many strings are made before the refusal.
#[test]
fn a_value_with_too_much_text_is_refused_before_it_is_whole() {
    let text = Value::from("x".repeat(32 << 20));
    let mentions = RefCell::new(0);
    let scope = |_: &Reference| {
        mentions.replace_with(|count| *count + 1);
        Ok(text.clone())
    };
    let evaluate = |element: &str| {
        let module = load(&format!("variable \"a\" {{}}\nlocals {{ result = [{}] }}", element.repeat(1000)));
        Evaluator::new(".").evaluate(&module.locals["result"].value, &scope)
    };
    assert_contains(&evaluate("{ a = var.a },").unwrap_err(), "limit of 1024 MiB");
    assert_eq!(mentions.take(), 32);
    assert_eq!(evaluate("length([var.a]),"), Ok(Value::tuple(vec![1.into(); 1000])));
}

#[test]
fn a_deep_type_costs_no_more_than_its_size() {
    let ty = wrap(("list(", ")"), 45).replace('1', "any");
    let empty = wrap(("[", "]"), 45).replace('1', "");
    assert!(load(&format!("variable \"a\" {{\n type = {ty}\n default = {empty}\n}}")).variables["a"].default.is_some());

    let default = format!(", [{}]) }}))", "{}, ".repeat(100));
    let ty = wrap(("list(object({ a = optional(", &default), 8).replace('1', "list(object({}))");
    assert_contains(&load_error(&format!("variable \"a\" {{ type = {ty} }}")), "parts");
}
