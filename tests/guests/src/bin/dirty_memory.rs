//! Grows its memory, says how large that was and how much of the new part is not zero, and then fills that part.

use bulkhead_test_guests::*;

const PAGE: usize = 1 << 16;

bare_guest!(act);

#[allow(unsafe_code, reason = "it uses memory that no Rust value owns")]
fn act(input: &str) -> Result<String> {
    let pages = input.parse()?;
    let before = grow(pages);
    // SAFETY: these pages were just added, and the allocator does not know of them.
    let new =
        unsafe { std::slice::from_raw_parts_mut(std::ptr::with_exposed_provenance_mut(before * PAGE), pages * PAGE) };
    let dirty = new.iter().filter(|byte| **byte != 0u8).count();
    std::hint::black_box(new).fill(0xAA);
    Ok(format!("{before} pages, then {dirty} dirty bytes"))
}

fn grow(pages: usize) -> usize {
    #[cfg(target_arch = "wasm32")]
    return core::arch::wasm32::memory_grow::<0>(pages);
    #[cfg(not(target_arch = "wasm32"))]
    unreachable!("a guest grows by {pages} pages only as Wasm")
}
