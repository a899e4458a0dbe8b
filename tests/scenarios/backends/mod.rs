//! The one suite of lock and state tests, and each backend's run of it.

/// Runs every test of the suite on a kind of [`Place`](bulkhead_tests::Place).
macro_rules! suite {
    ($place:ty) => {
        suite!($place, without a server);
        suite!($place:
            signals::a_signal_with_the_lock_request_in_flight,
            signals::a_signal_while_saving,
            signals::two_signals_during_a_push,
            keeping::a_store_that_cannot_be_reached_is_never_a_fresh_start,
        );
    };
    ($place:ty, without a server) => {
        suite!($place:
            keeping::a_state_makes_the_round_trip,
            keeping::workspaces_are_kept_apart_or_refused,
            workspaces::workspaces_are_shared_with_opentofu_and_a_typo_creates_nothing,
            workspaces::every_workspace_moves_to_the_backend_and_back,
            workspaces::a_plan_with_no_lock_runs_beside_an_apply_and_writes_nothing,
            workspaces::another_project_reads_the_outputs_with_no_lock,
            keeping::a_damaged_state_is_never_a_fresh_start,
            keeping::a_lost_state_is_never_a_fresh_start,
            keeping::a_destroy_made_elsewhere_is_not_taken_for_a_loss,
            keeping::a_failing_store_stops_the_apply_and_leaves_a_recovery_copy,
            locking::a_held_lock_is_reported_and_can_be_waited_for,
            locking::force_unlock_ends_only_the_lock_that_it_names,
            locking::after_sigkill_the_next_run_has_the_lock_and_every_change,
            locking::a_paused_holder_keeps_its_lock_or_writes_nothing,
            signals::a_signal_at_start_up,
            signals::a_signal_while_compiling,
            signals::a_signal_while_waiting_for_the_lock,
            signals::a_signal_during_the_refresh,
            signals::a_signal_at_the_prompt,
            signals::a_signal_during_the_apply,
            opentofu::opentofu_and_bulkhead_exclude_and_follow_each_other,
            opentofu::opentofu_follows_a_crash_that_bulkhead_has_cleared_up,
            opentofu::opentofu_follows_a_crash_directly_and_no_object_is_lost,
        );
    };
    ($place:ty: $($module:ident::$test:ident),+ $(,)?) => {$(
        #[test]
        fn $test() {
            crate::backends::suite::$module::$test(crate::backends::suite::Site::on::<$place>);
        }
    )+};
}

mod azurerm;
mod azurerm_access;
mod http;
mod local;
mod pg;
mod s3;
mod stuck_lock;
mod suite;
