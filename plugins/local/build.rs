//! Has the linker reserve an initial heap in the WebAssembly component. See the allocator in `lib.rs`.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_FAMILY").is_ok_and(|family| family == "wasm") {
        println!("cargo::rustc-link-arg-cdylib=--initial-heap=262144");
    }
}
