//! Bulkhead and real OpenTofu, taken through the same changes to a configuration.
//!
//! A case has two copies of a project. Each command runs in both, with one tool in each, and then
//! the tools change places, so that each always starts from the other's state. They must plan the
//! same, order related work alike, and leave the same state. `cases/README.md` has the format.

mod report;
mod script;
mod state;

use std::fs;
use std::path::PathBuf;

fn directory() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../tests/scenarios/differential/cases")
}

fn read(name: &str) -> String {
    fs::read_to_string(directory().join(format!("{name}.case"))).expect("a case")
}

macro_rules! cases {
    ($($name:ident)*) => {
        $(#[test]
        fn $name() {
            script::play(&(read("common") + &read(stringify!($name))));
        })*

        #[test]
        fn every_case_is_listed() {
            let listed = ["common", $(stringify!($name)),*];
            for path in directory().read_dir().unwrap().map(|entry| entry.unwrap().path()) {
                let is_case = path.extension().is_some_and(|extension| extension == "case");
                assert!(!is_case || listed.iter().any(|name| path.file_stem().unwrap() == *name), "{path:?}");
            }
        }
    };
}

cases! {
    conditions conditions_on_outputs create_first_beside_a_removed_dependent create_first_comes_and_goes
    create_first_fails create_first_in_a_module_that_goes create_first_leaves_a_dependency create_first_on_top
    create_first_spreads create_first_turned_on_late create_first_under_a_replacement data_comes_and_goes
    data_need_not_wait data_waits deposed_object_has_gone dynamic_blocks ignore_changes import_and_replace
    import_blocks import_command import_with_changes modules_count modules_depends_on modules_for_each modules_nested
    modules_remote modules_removed modules_unknown_count modules_use_each_other modules_variables_and_outputs
    modules_with_count_use_each_other modules_wrong_calls moved_and_counted_at_once moved_chain moved_implied
    moved_implied_for_modules moved_inside_modules moved_instances moved_into_and_out_of_modules moved_modules
    moved_onto_a_module moved_wrongly prevent_destroy providers_change_hands providers_configuration_aliases
    providers_inherited_and_passed providers_of_a_module providers_wait_for_data providers_wait_for_resources
    refresh_only refresh_only_with_new_blocks removed_blocks removed_inside_modules replace_triggered_by
    replace_triggered_wrongly sensitive_and_ignored sensitive_marks_change sensitive_through_modules targets
    targets_and_orphans targets_and_outputs targets_in_modules targets_one_instance_of_a_module targets_two_keys
}
