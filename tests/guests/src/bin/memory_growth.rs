//! Takes as many mebibytes as the input says, one at a time.

use bulkhead_test_guests::*;

bare_guest!(act);

fn act(input: &str) -> Result<String> {
    let taken: Vec<Vec<u8>> = (0..input.parse()?).map(|_: u32| std::hint::black_box(vec![1; 1 << 20])).collect();
    Ok(taken.len().to_string())
}
