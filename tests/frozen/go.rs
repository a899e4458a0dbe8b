//! A component on the first contract with Go providers still links and runs. See `1.1-go/README.md`.

use super::thawed;

#[test]
fn the_component_links_and_gives_its_schema() {
    let inspected = thawed("1.1-go").run("plugin inspect minimal.wasm").exits(0);
    inspected.prints("1.0.0, for Go providers").prints("minimal_a").prints("bulkhead:go: host");
}
