//! The function `csvdecode`. It has its own parser, because the csv crate cannot be as strict about quotes as
//! Terraform is.

use std::collections::HashSet;

use bulkhead_model::encoding::without_byte_order_mark;
use bulkhead_model::{Str, Type, Value};

use super::{Args, Function, FunctionError, FunctionResult, Kind};
use crate::limits::{self, SizeMeter};

pub(super) const FUNCTIONS: &[Function] = &[Function::new("csvdecode", &[Kind::String], Kind::Any, csvdecode)];

fn csvdecode(args: &Args) -> FunctionResult {
    let text = normalize_line_endings(without_byte_order_mark(args.string(0)));
    let mut parser = CsvParser { text: &text, rest: &text };
    let Some(column_names) = parser.next_record()? else {
        return Err(FunctionError::new("there is no header line").at_argument(0));
    };
    let mut seen = HashSet::new();
    if let Some(name) = column_names.iter().find(|name| !seen.insert(*name)) {
        return Err(FunctionError::new("two columns have the same name").quoting(format!("{name:?}")).at_argument(0));
    }

    let mut rows = Vec::new();
    let mut meter = SizeMeter::default();
    while let Some(fields) = parser.next_record()? {
        if fields.len() != column_names.len() {
            return Err(parser.error("a line has a different number of fields from the header"));
        }
        limits::check_element_count(rows.len() + 1)?;
        let row = Value::object(column_names.iter().cloned().zip(fields.into_iter().map(Value::String)));
        meter.add(&row)?;
        rows.push(row);
    }
    let row_type = Type::object(column_names.into_iter().map(|name| (name, Type::String)));
    Ok(Value::list(row_type, rows))
}

fn normalize_line_endings(text: &str) -> String {
    // Spreadsheets on old Macs end every line with a carriage return alone.
    let mut normalized = if text.contains('\n') { text.replace("\r\n", "\n") } else { text.replace('\r', "\n") };
    if normalized.ends_with('\r') {
        normalized.pop();
    }
    normalized
}

struct CsvParser<'a> {
    text: &'a str,
    /// The end of `text`, which has not been read yet.
    rest: &'a str,
}

impl CsvParser<'_> {
    /// Returns the fields of the next line that is not empty, or `None` at the end of the text.
    fn next_record(&mut self) -> FunctionResult<Option<Vec<Str>>> {
        self.rest = self.rest.trim_start_matches('\n');
        if self.rest.is_empty() {
            return Ok(None);
        }
        let mut fields = vec![self.next_field()?];
        while self.consume(',') {
            limits::check_element_count(fields.len() + 1)?;
            fields.push(self.next_field()?);
        }
        if self.rest.is_empty() || self.rest.starts_with('\n') {
            return Ok(Some(fields));
        }
        Err(self.error("quotes must enclose a whole field, and be doubled inside it"))
    }

    fn next_field(&mut self) -> FunctionResult<Str> {
        if self.consume('"') {
            return self.rest_of_quoted_field();
        }
        let length = self.rest.find([',', '\n', '"']).unwrap_or(self.rest.len());
        let (field, rest) = self.rest.split_at(length);
        self.rest = rest;
        Ok(field.into())
    }

    fn rest_of_quoted_field(&mut self) -> FunctionResult<Str> {
        let mut field = String::new();
        loop {
            let (before_quote, rest) = self.rest.split_once('"').ok_or_else(|| self.error("a quote is not closed"))?;
            field += before_quote;
            self.rest = rest;
            let is_doubled_quote = self.consume('"');
            if !is_doubled_quote {
                return Ok(field.into());
            }
            field.push('"');
        }
    }

    /// Consumes `expected` if it comes next, and returns whether it did.
    fn consume(&mut self, expected: char) -> bool {
        let Some(rest) = self.rest.strip_prefix(expected) else { return false };
        self.rest = rest;
        true
    }

    fn error(&self, problem: &str) -> FunctionError {
        let consumed = &self.text[..self.text.len() - self.rest.len()];
        let line = consumed.matches('\n').count() + 1;
        FunctionError::new(problem).quoting(format!("line {line}")).at_argument(0)
    }
}
