//! Builds the test providers, once for each run, and sets up projects that use them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs};

use bulkhead_tests::{Finished, Project, Server, required_path};

pub(crate) const APPLY: &str = "apply -auto-approve";
pub(crate) const DESTROY: &str = "destroy -auto-approve";
pub(crate) const PLAN: &str = "plan -detailed-exitcode";
pub(crate) const BULKHEAD: &str = env!("CARGO_BIN_EXE_bulkhead");
pub(crate) const ONE_THING: &str = "resource \"things_thing\" \"it\" {\n  name = \"first\"\n}\n";

/// The SDK that a test provider is built on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Sdk,
    Framework,
    Mux,
}

pub(crate) const KINDS: [Kind; 3] = [Kind::Sdk, Kind::Framework, Kind::Mux];

impl Kind {
    fn program(self) -> String {
        format!("cmd/{self:?}").to_lowercase()
    }

    /// The component. The framework's is built from a vendored module.
    pub(crate) fn component(self) -> &'static Path {
        static COMPONENTS: [OnceLock<PathBuf>; 3] = [const { OnceLock::new() }; 3];
        COMPONENTS[self as usize].get_or_init(|| {
            let module = copy_module(&sources(), &self.program());
            if self == Self::Framework {
                run_go(&module, "mod vendor");
            }
            let before = list_files(&module);
            plugin_build(&module.join(self.program())).exits(0).reports("Built things.wasm");
            let component = module.join("things.wasm");
            let mut after = list_files(&module);
            after.retain(|(path, _)| *path != component);
            assert_eq!(after, before, "the build changed the module");
            component
        })
    }

    /// A folder with the native build, for OpenTofu's `dev_overrides`.
    fn native(self) -> &'static Path {
        static FOLDERS: [OnceLock<PathBuf>; 3] = [const { OnceLock::new() }; 3];
        FOLDERS[self as usize].get_or_init(|| {
            let folder = builds().join("native").join(self.program());
            let output = folder.join("terraform-provider-things");
            run_go(
                &sources(),
                &format!("build -trimpath -buildvcs=false -o {} ./{}", output.display(), self.program()),
            );
            folder
        })
    }
}

pub(crate) fn sources() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/go/things")
}

fn builds() -> PathBuf {
    Path::new(BULKHEAD).with_file_name("test-go")
}

/// Copies a module to a folder of this `name` among the builds.
pub(crate) fn copy_module(source: &Path, name: &str) -> PathBuf {
    let module = builds().join(name);
    _ = fs::remove_dir_all(&module);
    fs::create_dir_all(&module).unwrap();
    run_to_end(Command::new("cp").args(["-r", "--no-preserve=mode"]).arg(source.join(".")).arg(&module)).exits(0);
    module
}

/// Lists the files below a folder, each with the time of its last change.
fn list_files(folder: &Path) -> Vec<(PathBuf, std::time::SystemTime)> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        if entry.path().is_dir() {
            files.extend(list_files(&entry.path()));
        } else {
            files.push((entry.path(), entry.metadata().unwrap().modified().unwrap()));
        }
    }
    files.sort();
    files
}

/// Runs a command that may take minutes. It has the caller's environment, which says where Go gets its modules.
fn run_with_go(program: &str, dir: &Path, arguments: &str) -> Finished {
    let path = format!("{}:{}", required_path("BULKHEAD_TEST_GO").display(), env::var("PATH").unwrap());
    let mut command = Command::new("timeout");
    command.args(["--signal=KILL", "1500", program]).args(arguments.split_whitespace()).current_dir(dir);
    run_to_end(command.env("PATH", path).env("XDG_CACHE_HOME", Path::new(BULKHEAD).with_file_name("test-cache")))
}

pub(crate) fn run_to_end(command: &mut Command) -> Finished {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Finished { code: output.status.code(), stdout, stderr }
}

pub(crate) fn run_go(dir: &Path, arguments: &str) -> Finished {
    run_with_go("go", dir, arguments).exits(0)
}

/// Builds take turns, since each uses every core, and later ones reuse the earlier's work.
pub(crate) static BUILD_TURN: std::sync::Mutex<()> = std::sync::Mutex::new(());

/// Runs `bulkhead plugin build`.
pub(crate) fn plugin_build(dir: &Path) -> Finished {
    let _turn = BUILD_TURN.lock();
    run_with_go(BULKHEAD, dir, "plugin build")
}

/// A project whose provider may reach a new server, and has these further lines of `policy`.
pub(crate) fn project(kind: Kind, main: &str, policy: &str) -> (Project, Server) {
    let server = Server::start();
    let project = ungranted_project(kind, main, &format!("allow.net_from = [\"endpoint\"]\n{policy}"));
    project.write("provider.tf", format!("provider \"things\" {{\n  endpoint = {:?}\n}}\n", server.url()));
    (project, server)
}

/// A project with no `provider` block, whose provider has only these lines of `policy`.
pub(crate) fn ungranted_project(kind: Kind, main: &str, policy: &str) -> Project {
    // No test starts before every provider is built, so that none has to share the machine with a build.
    let components = KINDS.map(Kind::component);
    let project = Project::new(BULKHEAD);
    project.write("main.tf", main);
    project.write("bulkhead.toml", format!("[providers.things]\nsource = {:?}\n{policy}\n", components[kind as usize]));
    project
}

/// Runs real OpenTofu with the provider's native build.
pub(crate) fn run_natively(kind: Kind, project: &Project, arguments: &str) -> Finished {
    let settings = project.path("../home/native.tfrc");
    let overrides =
        format!("provider_installation {{\n  dev_overrides {{ \"hashicorp/things\" = {:?} }}\n}}\n", kind.native());
    project.write(&settings, overrides);
    run_to_end(project.tofu_command(arguments).env("TF_CLI_CONFIG_FILE", settings))
}

/// A `resource` or `data` block that runs one of the actions in `things/api/probes.go`.
pub(crate) fn probe(mode: &str, name: &str, action: &str, argument: &str) -> String {
    format!("{mode} \"things_probe\" {name:?} {{\n  action = {action:?}\n  argument = {argument:?}\n}}\n")
}

/// A configuration that runs an action in a create, and has its result as an output.
pub(crate) fn probing(action: &str, argument: &str) -> String {
    probe("resource", "it", action, argument) + "output \"result\" {\n  value = things_probe.it.result\n}\n"
}

/// Applies a configuration from [`probing`], and returns the action's result.
#[track_caller]
pub(crate) fn result_of(project: &Project) -> String {
    project.run(APPLY).exits(0);
    project.state()["outputs"]["result"]["value"].as_str().unwrap().to_owned()
}

pub(crate) fn addresses(project: &Project) -> Vec<String> {
    project.run("state list").exits(0).stdout.lines().map(str::to_owned).collect()
}

/// The number of requests such as `POST /logins` since the last look.
pub(crate) fn count_requests(server: &Server, line: &str) -> usize {
    server.take_requests().iter().filter(|request| request.line() == line).count()
}
