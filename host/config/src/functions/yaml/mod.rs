//! The functions `yamldecode` and `yamlencode`.

mod decode;
mod encode;

use super::{Args, Function, FunctionResult, Kind};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("yamldecode", &[Kind::String], Kind::Any, yamldecode),
    Function::new("yamlencode", &[Kind::AnyOrNull], Kind::String, yamlencode),
];

fn yamldecode(args: &Args) -> FunctionResult {
    decode::decode_document(args.string(0)).map_err(|error| error.at_argument(0))
}

fn yamlencode(args: &Args) -> FunctionResult {
    encode::encode_document(args.get(0))
}
