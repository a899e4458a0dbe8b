//! `yamldecode` and `yamlencode`.

mod decode;
mod encode;

use super::Sort::{Any, Open, Text};
use super::{Function, function};

pub(super) const FUNCTIONS: &[Function] = &[
    function("yamldecode", &[Text], Any, |args| decode::document(args.text(0)).map_err(|fault| fault.of(0))),
    function("yamlencode", &[Open], Text, |args| encode::document(args.get(0))),
];
