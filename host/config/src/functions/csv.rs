//! `csvdecode`. It is as strict about quotes as Terraform, which the csv crate cannot be.

use std::collections::HashSet;

use bulkhead_model::encoding::without_byte_order_mark;
use bulkhead_model::{Str, Type, Value};

use super::Sort::{Any, Text};
use super::{Answer, Args, Fault, Function, function};
use crate::limits::{self, Meter};

pub(super) const FUNCTIONS: &[Function] = &[function("csvdecode", &[Text], Any, csvdecode)];

fn csvdecode(args: &Args) -> Answer {
    let text = without_byte_order_mark(args.text(0));
    // Spreadsheets on old Macs end every line with a carriage return alone.
    let text = if text.contains('\n') { text.replace("\r\n", "\n") } else { text.replace('\r', "\n") };
    let text = text.strip_suffix('\r').unwrap_or(&text);
    let mut reader = Reader { text, rest: text };
    let names = reader.record()?.ok_or_else(|| Fault::new("there is no header line").of(0))?;
    let mut seen = HashSet::new();
    if let Some(name) = names.iter().find(|name| !seen.insert(*name)) {
        return Err(Fault::new("two columns have the same name").quoting(format!("{name:?}")).of(0));
    }
    let (mut rows, mut meter) = (Vec::new(), Meter::default());
    while let Some(fields) = reader.record()? {
        if fields.len() != names.len() {
            return Err(reader.fault("a line has another number of fields than the header"));
        }
        limits::elements(rows.len() + 1)?;
        let row = Value::object(names.iter().cloned().zip(fields.into_iter().map(Value::String)));
        meter.add(&row)?;
        rows.push(row);
    }
    Ok(Value::list(Type::object(names.into_iter().map(|name| (name, Type::String))), rows))
}

struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
}

impl Reader<'_> {
    /// The fields of the next line that is not empty.
    fn record(&mut self) -> Answer<Option<Vec<Str>>> {
        self.rest = self.rest.trim_start_matches('\n');
        if self.rest.is_empty() {
            return Ok(None);
        }
        let mut fields = vec![self.field()?];
        while self.skip(',') {
            limits::elements(fields.len() + 1)?;
            fields.push(self.field()?);
        }
        if self.rest.is_empty() || self.rest.starts_with('\n') {
            return Ok(Some(fields));
        }
        Err(self.fault("quotes must enclose a whole field, and be doubled inside it"))
    }

    fn field(&mut self) -> Answer<Str> {
        if !self.skip('"') {
            let field;
            (field, self.rest) = self.rest.split_at(self.rest.find([',', '\n', '"']).unwrap_or(self.rest.len()));
            return Ok(field.into());
        }
        let mut field = String::new();
        loop {
            let part;
            (part, self.rest) = self.rest.split_once('"').ok_or_else(|| self.fault("a quote is not closed"))?;
            field += part;
            if !self.skip('"') {
                return Ok(field.into());
            }
            field.push('"');
        }
    }

    fn skip(&mut self, c: char) -> bool {
        self.rest.strip_prefix(c).map(|rest| self.rest = rest).is_some()
    }

    fn fault(&self, problem: &str) -> Fault {
        let line = self.text[..self.text.len() - self.rest.len()].matches('\n').count() + 1;
        Fault::new(problem).quoting(format!("line {line}")).of(0)
    }
}
