//! A temporary project directory, and Bulkhead and OpenTofu set up to run in it.

use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value as Json;
use tempfile::TempDir;

use crate::{Finished, Place, Process};

/// The path in one of the variables that `tests/run` sets.
pub fn required_path(variable: &str) -> PathBuf {
    env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set: run the tests with tests/run")).into()
}

/// A directory for a configuration, beside an empty home directory. Both go when this is dropped.
///
/// Commands get none of the caller's environment. Arguments are given as one string, which is split
/// at white space with no quoting.
pub struct Project {
    root: TempDir,
    bulkhead: PathBuf,
    variables: Vec<(String, String)>,
}

impl Project {
    /// An empty project, for the `bulkhead` binary at this path.
    pub fn new(bulkhead: impl Into<PathBuf>) -> Self {
        let root = TempDir::new().expect("a temporary directory");
        for name in ["project", "home"] {
            fs::create_dir(root.path().join(name)).expect("a writable temporary directory");
        }
        Self { root, bulkhead: bulkhead.into(), variables: Vec::new() }
    }

    /// Keeps the state in `place`: its block goes in `backend.tf`, and every command gets its variables.
    pub fn kept_in(mut self, place: &dyn Place) -> Self {
        self.write("backend.tf", format!("terraform {{\n{}\n}}\n", place.block()));
        self.variables = place.variables();
        self
    }

    /// Gives every command this environment variable.
    pub fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Gives the project an empty cache of downloads. It still shares the compile cache.
    pub fn with_own_downloads(self) -> Self {
        let shared = self.bulkhead.with_file_name("test-cache/bulkhead/compiled");
        let own = self.root.path().join("own-cache");
        let link = own.join("bulkhead/compiled");
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&shared).expect("a writable folder");
        fs::create_dir_all(own.join("bulkhead")).and_then(|()| symlink(shared, link)).expect("a writable folder");
        self.with_variable("XDG_CACHE_HOME", &own.to_string_lossy())
    }

    /// The cache that [`Self::with_own_downloads`] has given the project.
    pub fn downloads(&self) -> PathBuf {
        self.root.path().join("own-cache/bulkhead/downloads")
    }

    /// The absolute path of something in the project.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.path().join("project").join(name)
    }

    /// Writes a file, and the directories that lead to it.
    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, content));
        written.unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
        self
    }

    /// Replaces text that a file is known to hold.
    #[track_caller]
    pub fn edit(&self, name: &str, from: &str, to: &str) -> &Self {
        let text = self.read(name);
        assert!(text.contains(from), "{name} lacks {from:?}");
        self.write(name, text.replace(from, to))
    }

    /// The text of a file.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("cannot read {name}: {error}"))
    }

    /// The names in a directory, sorted. One that does not exist has none.
    pub fn list(&self, name: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(name)).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        names.sort();
        names
    }

    /// The state file.
    pub fn state(&self) -> Json {
        serde_json::from_str(&self.read("terraform.tfstate")).expect("a state in JSON")
    }

    /// Removes the state, its backup and this directory's note of it, as if no run had been made here.
    pub fn forget_state(&self) -> &Self {
        fs::remove_file(self.path("terraform.tfstate")).expect("a state");
        // Not every run leaves these.
        _ = fs::remove_file(self.path("terraform.tfstate.backup"));
        _ = fs::remove_dir_all(self.path(".terraform/bulkhead-seen"));
        self
    }

    /// Removes the notes of where the objects live, so that a test can reach their server by another way.
    pub fn forget_locations(&self) -> &Self {
        if !self.path("terraform.tfstate").exists() {
            return self;
        }
        let mut state = self.state();
        for resource in state["resources"].as_array_mut().expect("a list of resources") {
            for instance in resource["instances"].as_array_mut().expect("a list of instances") {
                instance.as_object_mut().expect("an instance").remove("private");
            }
        }
        self.write("terraform.tfstate", state.to_string())
    }

    /// A `bulkhead` command. All projects share one compile cache, beside the binary.
    pub fn command(&self, arguments: &str) -> Command {
        self.cached_command(&self.bulkhead, arguments)
    }

    pub(crate) fn binary(&self) -> &Path {
        &self.bulkhead
    }

    pub(crate) fn cached_command(&self, program: &Path, arguments: &str) -> Command {
        let mut command = self.clean_command(program, arguments);
        command.env("XDG_CACHE_HOME", self.bulkhead.with_file_name("test-cache")).envs(self.variables.iter().cloned());
        command
    }

    /// A `bulkhead` command as the last arguments of another program, such as `env` or `prlimit`.
    pub fn command_under(&self, wrapper: &[&str], arguments: &str) -> Command {
        let (bulkhead, mut command) = (self.command(arguments), Command::new(wrapper[0]));
        command.env_clear().envs(bulkhead.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.current_dir(self.path("")).args(&wrapper[1..]).arg(&self.bulkhead).args(bulkhead.get_args());
        command
    }

    /// Starts `bulkhead`.
    pub fn start(&self, arguments: &str) -> Process {
        Process::start(&mut self.command(arguments))
    }

    /// Runs `bulkhead` to its end, with nothing on stdin.
    pub fn run(&self, arguments: &str) -> Finished {
        self.run_with_env(arguments, &[])
    }

    /// The same, with these environment variables.
    pub fn run_with_env(&self, arguments: &str, variables: &[(&str, &str)]) -> Finished {
        run(self.command(arguments).envs(variables.iter().copied()))
    }

    /// Runs `bulkhead`, which must succeed, and counts all that it writes to any file or pipe.
    pub fn bytes_written(&self, arguments: &str) -> u64 {
        // A process is credited with the writes of the children that it has waited for.
        let counting = ["sh", "-c", r#""$@" >/dev/null && sed -n 's/^wchar: //p' /proc/$$/io"#, "sh"];
        run(&mut self.command_under(&counting, arguments)).exits(0).stdout.trim().parse().expect("a count of bytes")
    }

    /// Runs real OpenTofu to its end.
    pub fn tofu(&self, arguments: &str) -> Finished {
        run(&mut self.tofu_command(arguments))
    }

    /// A command of real OpenTofu. It finds the Go providers in the mirror, and nowhere else.
    pub fn tofu_command(&self, arguments: &str) -> Command {
        let (mirror, settings) = (required_path("BULKHEAD_TEST_MIRROR"), self.root.path().join("home/tofurc"));
        self.write(&settings, format!("provider_installation {{\n  filesystem_mirror {{ path = {mirror:?} }}\n}}\n"));
        let mut command = self.clean_command(&required_path("BULKHEAD_TEST_TOFU"), arguments);
        command.env("TF_CLI_CONFIG_FILE", settings).env("CHECKPOINT_DISABLE", "1").env("TF_CLI_ARGS", "-no-color");
        command
    }

    fn clean_command(&self, program: &Path, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.args(arguments.split_whitespace()).current_dir(self.path(""));
        command.env_clear().env("HOME", self.root.path().join("home")).env("PATH", "/usr/bin:/bin");
        command.envs(self.variables.iter().cloned());
        command
    }
}

pub(crate) fn run(command: &mut Command) -> Finished {
    let mut process = Process::start(command);
    process.close_stdin();
    process.finish()
}
