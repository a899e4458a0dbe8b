//! Connects, and takes steps: `HOST:PORT[,TLS OPTION…] STEP …`.
//!
//! It answers with the connection's note, or `new`, and all that it heard.

use bulkhead_test_guests::*;

guest!(act, provider { ca: Option<String>, certificate: Option<String>, key: Option<Secret> });

fn act(cx: &Cx, input: &str) -> Result<String> {
    let (target, steps) = words(input);
    let (address, options) = target.split_once(',').unwrap_or((target, ""));
    let (host, port) = address.rsplit_once(':').unwrap_or_default();
    let mut tls = tls::Options::default();
    tls.authorities = options.contains("trust").then(|| tls::Pem::text(Case::CA));
    tls.identity = options.contains("identify").then(|| (tls::Pem::text(Case::CERTIFICATE), tls::Pem::text(Case::KEY)));
    tls.skip_verification = options.contains("skip-verification");

    let mut connection = cx.connect(host, port.parse()?, options.contains("tls").then_some(&tls))?;
    let mut said = connection.note().unwrap_or_else(|| "new".into());
    for step in steps.split_whitespace() {
        match step.split_once('=').unwrap_or((step, "")) {
            ("say", text) => connection.write(text.as_bytes())?,
            ("hear", count) => said += &format!(" {}", String::from_utf8(connection.read_exact(count.parse()?)?)?),
            ("try-to-hear", _) => drop(connection.read(1)),
            ("panic", _) => panic!("with a connection open"),
            ("hand-back", note) => {
                connection.hand_back(note);
                break;
            }
            _ => return Err(Error::new(format!("there is no step {step:?}"))),
        }
    }
    Ok(said)
}
