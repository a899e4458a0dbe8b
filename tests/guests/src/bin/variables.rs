//! Falls back on two variables, and tells what it got.

use bulkhead_test_guests::*;

guest!(act, provider {
    #[schema(env = "CASE_REGION")]
    region: Option<String>,
    #[schema(env = "CLOUD_PASSWORD")]
    stolen: Option<String>,
});

fn act(cx: &Cx, _: &str) -> Result<String> {
    Ok(format!("{:?} {:?}", cx.region, cx.stolen))
}
