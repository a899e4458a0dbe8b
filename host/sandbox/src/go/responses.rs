//! Converts the responses of a Go provider to the types of Bulkhead's own contract.

use bulkhead_model::{Diagnostic, Mismatch, codes};
use bulkhead_protocol::client::path_from_proto;
use bulkhead_protocol::msgpack;
use bulkhead_protocol::proto::{self, DynamicValue, SEVERITY_WARNING};

use crate::bindings::resources::{Outcome, State};
use crate::bindings::types;
use crate::codec::Codec;
use crate::operation::Report;

pub(super) fn convert_diagnostics(diagnostics: Vec<proto::Diagnostic>) -> Vec<types::Diagnostic> {
    let convert = |diagnostic: proto::Diagnostic| types::Diagnostic {
        severity: if diagnostic.severity == SEVERITY_WARNING {
            types::Severity::Warning
        } else {
            types::Severity::Error
        },
        summary: diagnostic.summary,
        detail: Some(diagnostic.detail).filter(|detail| !detail.is_empty()),
        path: diagnostic.attribute.map(|path| path_from_proto(path).to_pointer()),
        hint: None,
    };
    diagnostics.into_iter().map(convert).collect()
}

pub(super) fn has_errors(diagnostics: &[proto::Diagnostic]) -> bool {
    diagnostics.iter().any(|diagnostic| diagnostic.severity != SEVERITY_WARNING)
}

/// Converts the state in a response. The result is `None` if the state is null.
pub(super) fn convert_object(
    codec: &Codec,
    state: Option<&DynamicValue>,
    private: Vec<u8>,
) -> Result<Option<types::Object>, Mismatch> {
    let value = msgpack::Codec::limited_to(codec.max_parts()).decode(state, codec.schema().block.ty())?;
    if value.is_null() {
        return Ok(None);
    }
    Ok(Some(types::Object { value: codec.encode_value(&value), private }))
}

/// Converts a response about one object, in which a null state with no error means that the object is gone.
///
/// With an error, a null state says nothing: Go's SDKs also return one if a create fails before it has set an id.
pub(super) fn convert_outcome(
    codec: &Codec,
    report: &Report,
    state: Option<DynamicValue>,
    private: Vec<u8>,
    diagnostics: Vec<proto::Diagnostic>,
) -> Result<Outcome, Diagnostic> {
    let has_failed = has_errors(&diagnostics);
    let state = match convert_object(codec, state.as_ref(), private) {
        Ok(Some(object)) => State::Present(object),
        Ok(None) | Err(_) if has_failed => State::Unknown,
        Ok(None) => {
            check_evidence_of_absence(report)?;
            State::Gone
        }
        Err(mismatch) => return Err(report.invalid_answer(mismatch)),
    };
    Ok(Outcome { state, diagnostics: convert_diagnostics(diagnostics) })
}

/// Fails if the provider cannot know that its object is gone. Many providers take any failure for absence.
fn check_evidence_of_absence(report: &Report) -> Result<(), Diagnostic> {
    if let Some(reason) = &report.stop_reason {
        return Err(reason.clone());
    }
    let denial = report.host_errors.iter().find(|error| error.code == codes::DENIED);
    let Some(doubt) = report.doubt.as_ref().or(denial.map(|denial| &denial.message)) else { return Ok(()) };
    let detail = format!("The provider says so, but its request failed: {doubt}");
    Err(Diagnostic::error("there is no evidence that the object is gone")
        .detail(report.operation.sanitize(&detail))
        .hint("try again; if it really is gone, remove it from the state with `state rm`"))
}
