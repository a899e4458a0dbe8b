//! The configuration language: its two syntaxes, templates and functions.

use std::fs;
use std::sync::LazyLock;

use bulkhead_config::{Evaluator, Module, Reference};
use bulkhead_model::schema::Block;
use bulkhead_model::{Diagnostic, InstanceAddr, Type, Value, check};
use bulkhead_state::State;
use tempfile::TempDir;

use crate::assert_points_into_source;
use crate::values::assert_sound;

/// The value of `var.secret`, and the text of a file outside the project.
const SECRET: &str = "7f3a9c1e5b";

/// What a `resource` block may hold.
static SCHEMA: LazyLock<Block> = LazyLock::new(|| {
    let rules =
        r#"{"nested": {"nesting": "set", "is_block": true, "block": {"attributes": {"a": {"type": "number"}}}}}"#;
    let block = format!(r#"{{"attributes": {{"a": {{"type": "dynamic"}}, "rule": {rules}}}}}"#);
    serde_json::from_str(&block).unwrap()
});

/// Arguments at the edges of what functions take.
#[rustfmt::skip]
const EDGES: &[&str] = &[
    "null", "true", "0", "1", "2", "-1", "0.5", "33", "128", "4294967296", "9223372036854775807",
    "-9223372036854775808", "18446744073709551616", "1e400", "-1e-400",
    r#""""#, r#""a""#, r#""e\u0301👍🏽\r\n""#, r#""/(a*)|$/""#, r#""%[2]*.9v%d""#, r#""%5.2s%x%e""#, r#""UTF-16""#,
    r#""10.0.0.0/8""#, r#""::/0""#, r#""255.255.255.255/32""#, r#""9999-12-31T23:59:59-23:59""#,
    r#""0000-01-01T00:00:00Z""#, r#""-2562047h""#, r#""../outside""#, r#""up/outside""#, r#""input""#,
    "[]", "[null]", r#"[1, "a"]"#, "[[], [[0]]]", "[{}, { a = 1 }]", r#"toset(["a", null])"#, "tolist([true, null])",
    "tolist([])", "tolist(null)", "tostring(null)", "{}", "{ a = null }", "{ a = [], b = [1] }", r#"tomap({ a = ["b"] })"#,
    "var.secret", "[var.secret]", "{ a = var.secret }", "{ (var.secret) = [] }", "sensitive([1, 2])", "sensitive(null)",
    "local.text", "local.flag", "local.list", "[local.text, 1]", r#"toset([local.text, "a"])"#, "{ a = local.list }",
];

/// The input is a function's name, a space, and a byte for each argument, which picks one of the [`EDGES`].
/// Changing the text of an expression seldom leads to such calls.
pub(crate) fn call(input: &[u8]) -> Option<()> {
    let (name, picks) = input.split_at(input.iter().position(|byte| *byte == b' ')?);
    let name = str::from_utf8(name).ok().filter(|name| name.chars().all(char::is_alphanumeric))?;
    let arguments: Vec<_> = picks[1..].iter().take(5).map(|pick| EDGES[usize::from(*pick) % EDGES.len()]).collect();
    expression(format!("{name}({})", arguments.join(", ")).as_bytes())
}

/// The input is an expression. It may use `var.secret`, and the unknown `local.text`, `local.flag` and `local.list`.
pub(crate) fn expression(input: &[u8]) -> Option<()> {
    let text = str::from_utf8(input).ok()?;
    let file = format!("variable \"secret\" {{}}\nlocals {{\ntext = 0\nflag = 0\nlist = 0\nit = {text}\n}}\n");
    let module = load("main.tf", &file)?;
    let (Project { evaluator, _scratch }, expr) = (Project::around(text), &module.locals.get("it")?.value);
    let outcome = evaluator.evaluate(expr, &resolve);
    let shown = outcome.as_ref().map_or_else(Diagnostic::to_string, Value::to_string);
    assert!(!shown.contains(SECRET) || text.contains(SECRET) || text.contains("nonsensitive"), "{text}: {shown}");
    let planned = outcome.inspect_err(assert_points_into_source).ok()?;
    assert_storable(&planned);
    // What a plan shows must hold at apply.
    if let Ok(applied) = evaluator.evaluate(expr, &resolve_at_apply) {
        check::result_matches_plan(&planned, &applied).unwrap_or_else(|broken| panic!("{text}: {broken}"));
    }
    Some(())
}

/// The input is a `.tf` file, or a `.tf.json` if it starts like one.
pub(crate) fn module(input: &[u8]) -> Option<()> {
    let text = str::from_utf8(input).ok()?;
    let module = load(if text.starts_with('{') { "main.tf.json" } else { "main.tf" }, text)?;
    let Project { evaluator, _scratch } = Project::around(text);
    let check = |outcome: Result<Value, Diagnostic>| match outcome {
        Ok(value) => assert_storable(&value),
        Err(error) => assert_points_into_source(&error),
    };
    module.variables.values().for_each(|variable| check(variable.accept(None)));
    module.locals.values().for_each(|local| check(evaluator.evaluate(&local.value, &resolve)));
    module.outputs.values().for_each(|output| check(evaluator.output(output, &resolve)));
    for resource in module.resources.values() {
        match evaluator.decode(&resource.body, &SCHEMA, &resolve) {
            Ok(config) => assert_sound(&config, SCHEMA.ty()),
            Err(errors) => errors.iter().for_each(assert_points_into_source),
        }
        // The journal and saved plans hold addresses as text.
        let expansion = evaluator.expand(&resource.repetition, &resolve).inspect_err(assert_points_into_source);
        for key in expansion.iter().flat_map(|it| it.keys()).take(10) {
            let addr = InstanceAddr { module: Default::default(), resource: resource.addr.clone(), key };
            assert_eq!(addr.to_string().parse(), Ok(addr));
        }
    }
    Some(())
}

fn load(name: &str, text: &str) -> Option<Module> {
    Module::parse(name, text).inspect_err(|errors| errors.iter().for_each(assert_points_into_source)).ok()
}

fn resolve(reference: &Reference) -> Result<Value, Diagnostic> {
    Ok(match &*reference.to_string() {
        "var.secret" => Value::from(SECRET).into_sensitive(),
        "local.text" => Value::Unknown(Type::String),
        "local.flag" => Value::Unknown(Type::Bool),
        "local.list" => Value::Unknown(Type::list(Type::String)),
        _ => Value::UNKNOWN,
    })
}

fn resolve_at_apply(reference: &Reference) -> Result<Value, Diagnostic> {
    Ok(match resolve(reference)? {
        Value::Unknown(Type::String) => "a".into(),
        Value::Unknown(Type::Bool) => true.into(),
        Value::Unknown(Type::List(_)) => Value::list(Type::String, ["a".into(), "1".into()]),
        known => known,
    })
}

/// Any value may become an attribute or an output.
fn assert_storable(value: &Value) {
    assert_sound(value, &Type::Dynamic);
    let mut state = State::default();
    state.set_output("it".into(), &value.unknown_as_null());
    assert_eq!(State::from_json(&state.to_json()).unwrap().outputs, state.outputs);
}

/// An evaluator that is confined to a folder of its own, with [`SECRET`] just outside.
struct Project {
    evaluator: Evaluator,
    _scratch: TempDir,
}

impl Project {
    /// The file `input` holds the input itself, for `templatefile` and the decoding functions to read.
    fn around(input: &str) -> Self {
        let scratch = TempDir::new().unwrap();
        let root = scratch.path().join("project");
        fs::create_dir(&root).unwrap();
        fs::write(root.join("input"), input).unwrap();
        fs::write(scratch.path().join("outside"), SECRET).unwrap();
        std::os::unix::fs::symlink("..", root.join("up")).unwrap();
        Self {
            evaluator: Evaluator::new(&root).confined(Some(bulkhead_config::Confinement::new(&root, &root).into())),
            _scratch: scratch,
        }
    }
}
