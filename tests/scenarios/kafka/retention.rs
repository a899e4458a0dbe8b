//! A topic's messages are not thrown away with nobody watching.

use bulkhead_tests::Reconciler;

use super::*;

#[test]
fn a_shorter_retention_is_held_back_and_a_longer_one_is_not() {
    let (project, kafka) = direct(&topic("retained"));
    let reconciler = Reconciler::start(&project, "-interval=200ms");
    reconciler.wait_for_sync();
    project.edit("main.tf", "60000", "90000");
    reconciler.wait_for("changed", 2);

    project.edit("main.tf", "90000", "1000");
    let held = reconciler.wait_for("held_back", 1)["message"].to_string();
    assert!(held.contains("it discards data") && held.contains("retention.ms"), "{held}");
    reconciler.stop();
    assert!(kafka.configs("--describe --topic retained").contains("retention.ms=90000"));

    project.run(APPLY).exits(0).reports("the update discards data").prints("1 changed");
}
