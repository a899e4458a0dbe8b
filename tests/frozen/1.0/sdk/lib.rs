//! A provider that uses the breadth of the SDK: each derive and key, each trait, and each way to the host.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::{Map, Number, Value as Json, json};
use bulkhead_sdk::{Attr, Dynamic, Level, Lock, files, tcp};

/// A farm.
#[derive(Provider)]
#[provider(resources(Barn, Receipt), data_sources(Weather))]
#[schema(name = "farm", at_most_one_of(ca, ca_file))]
struct Homestead {
    /// Where the API lives.
    endpoint: String,
    #[schema(env = "FARM_TOKEN", env = "TOKEN")]
    token: Secret,
    password: Option<Secret>,
    headers: Option<BTreeMap<String, Secret>>,
    ca: Option<String>,
    ca_file: Option<String>,
    key: Option<Secret>,
    #[schema(default = false)]
    insecure: bool,
}

impl Validate for Homestead {
    fn validate(config: &Draft<Self>, problems: &mut Diagnostics) {
        if config.get(Self::ENDPOINT).is_some_and(|endpoint| !endpoint.starts_with("http")) {
            problems.error(Self::ENDPOINT.error("this is no URL"));
        }
    }
}

fn security(cx: &Context<Homestead>) -> tls::Options {
    let mut options = tls::Options::default();
    let text = cx.ca.is_some().then(|| tls::Pem::text(Homestead::CA));
    options.authorities = text.or(cx.ca_file.is_some().then(|| tls::Pem::file(Homestead::CA_FILE)));
    options.identity = cx.key.as_ref().map(|key| (tls::Pem::text(Homestead::CA), tls::Pem::from(key)));
    options.skip_verification = cx.insecure;
    options
}

fn api(cx: &Context<Homestead>) -> http::Client {
    let client = cx.http(&cx.endpoint).tls(security(cx)).timeout(Duration::from_secs(20)).header("x-farm", "1");
    cx.headers.iter().flatten().fold(client.bearer(&cx.token), |it, (name, secret)| it.secret_header(name, secret))
}

/// A barn.
#[derive(Schema)]
#[schema(version = 1, identity(name), identity_version = 3, announces_create)]
#[schema(timeouts(create = "5m", read = "1m", update = "5m", delete = "5m"), at_most_one_of(plan, colour))]
struct Barn {
    #[schema(replace, pattern = "^[a-z]+$")]
    name: String,
    #[schema(default = 4, min = 1, max = 50)]
    stalls: u32,
    #[schema(default = Roof::Thatch)]
    roof: Roof,
    #[schema(computed, stable)]
    plot: Option<i64>,
    #[schema(sensitive)]
    code: Option<String>,
    #[schema(write_only)]
    phrase: Option<String>,
    #[schema(json)]
    plan: Option<String>,
    #[schema(ignore_case)]
    county: Option<String>,
    #[schema(deprecated = "paint it yourself")]
    colour: Option<String>,
    #[schema(name = "type")]
    kind: Option<String>,
    motto: Option<String>,
    weathervane: Unsupported<bool>,
    #[schema(flatten)]
    stock: Stock,
    #[schema(block)]
    door: Vec<Door>,
    #[schema(block)]
    loft: Option<Door>,
    #[schema(block)]
    window: BTreeSet<Door>,
    #[schema(block)]
    pen: BTreeMap<String, Door>,
}

#[derive(Schema, Default)]
struct Stock {
    hay: Option<f64>,
    grains: Option<Number>,
    breeds: Option<BTreeSet<String>>,
    gates: Option<Vec<Door>>,
    small: Option<Vec<Option<u8>>>,
    sundries: Option<Dynamic>,
}

#[derive(Schema, Clone, Copy, PartialEq)]
enum Roof {
    Thatch,
    CorrugatedIron,
    #[schema(name = "SLATE")]
    Slate,
}

#[derive(Schema, PartialEq, Eq, PartialOrd, Ord)]
struct Door {
    #[schema(default = 2)]
    width: u16,
}

#[derive(Schema)]
struct Built {
    #[schema(stable, quotes = "name")]
    id: String,
    #[schema(echoes = "motto")]
    sign: String,
}

impl Barn {
    fn body(&self) -> Json {
        let sundries = self.stock.sundries.as_ref().map(Dynamic::value);
        json!({ "id": self.name, "stalls": self.stalls, "phrase": self.phrase, "sundries": sundries })
    }

    fn built(&self) -> Built {
        Built { id: self.name.clone(), sign: self.motto.clone().unwrap_or_default() }
    }

    fn fetch(cx: &Context<Homestead>, id: &str) -> Result<Option<u32>> {
        let found = api(cx).get(["barns", id]).send()?.found(|reply: &http::Response| reply.status() == 404)?;
        let stalls = |reply: http::Response| match reply.json::<Json>()?["stalls"].as_u64() {
            Some(stalls) => Ok(u32::try_from(stalls)?),
            None => Err(reply.error("without stalls")),
        };
        found.map(stalls).transpose()
    }
}

impl Resource for Barn {
    type Provider = Homestead;
    type Output = Built;

    fn create(&mut self, cx: &Context<Homestead>) -> Result<Built> {
        let _yard: Lock = cx.lock("yard")?;
        if Self::fetch(cx, &self.name)?.is_some() {
            return Err(Error::new("it is taken")
                .at(Self::NAME)
                .detail("By a neighbour.")
                .hint("import it")
                .rejected());
        }
        self.plot.get_or_insert(7);
        cx.set_private([cx.private(), b", built".to_vec()].concat());
        cx.checkpoint(Stage::Intended, self, &self.built());
        api(cx).post(["barns"]).json(&self.body()).send()?.success()?;
        cx.checkpoint(Stage::Exists, self, &self.built());
        if !cx.is_configured(Self::ROOF) && !cx.is_sensitive(Self::NAME) {
            cx.warn(Self::ROOF.error("thatch burns"));
        }
        cx.checkpoint(Stage::Complete, self, &self.built());
        cx.poll("the barn", || {
            Ok(match Self::fetch(cx, &self.name) {
                Ok(Some(_)) => Poll::Ready(self.built()),
                Ok(None) => Poll::Pending("not yet listed".into()),
                Err(error) => Poll::Retry(error),
            })
        })
    }

    fn read(self, cx: &Context<Homestead>, built: Built) -> Result<Option<(Self, Built)>> {
        let _yard = cx.lock_shared("yard")?;
        Ok(Self::fetch(cx, &built.id)?.map(|stalls| (Self { stalls, ..self }, built)))
    }

    fn delete(&self, cx: &Context<Homestead>, built: &Built) -> Result<()> {
        api(cx).delete(["barns", &built.id]).send()?.found(|_| true).map(drop)
    }
}

impl Update for Barn {
    fn update(&mut self, cx: &Context<Homestead>, prior: &Self, built: Built) -> Result<Built> {
        let request: http::Request = api(cx).put(["barns", &built.id]).query("was", &prior.stalls.to_string());
        request.idempotent().json(&self.body()).send()?.success()?;
        Ok(self.built())
    }
}

impl Import for Barn {
    fn import(cx: &Context<Homestead>, id: &str) -> Result<Option<(Self, Built)>> {
        let Some(stalls) = Self::fetch(cx, id)? else { return Ok(None) };
        let (code, phrase, plan, county, colour, kind, motto) = Default::default();
        let (weathervane, door, loft, window, pen) = Default::default();
        let stock = Stock { sundries: Some(Dynamic::from(json!(["rope"]))), ..Stock::default() };
        let barn = Self {
            name: id.into(),
            stalls,
            roof: Roof::Slate,
            plot: Some(7),
            code,
            phrase,
            plan,
            county,
            colour,
            kind,
            motto,
            weathervane,
            stock,
            door,
            loft,
            window,
            pen,
        };
        let built = barn.built();
        Ok(Some((barn, built)))
    }
}

impl Validate for Barn {
    fn validate(config: &Draft<Self>, problems: &mut Diagnostics) {
        let name: Attr<Self, String> = Self::NAME;
        match config.get(name).as_deref() {
            Some("shed") => problems.error(name.error(format!("this {} is too modest", name.name()))),
            Some("palace") => problems.warn(name.error("this is too grand")),
            _ => {}
        }
    }
}

impl Refine for Barn {
    fn refine(plan: &mut Plan<Self>, cx: Option<&Context<Homestead>>) -> Result<()> {
        let Some((stalls, kind)) = plan.prior().map(|(prior, _)| (prior.stalls, prior.kind.clone())) else {
            if let (Some(name), Some(_)) = (plan.get(Self::NAME), cx) {
                plan.set(Built::ID, name);
            }
            plan.set_private([plan.private(), b"planned".to_vec()].concat());
            return Ok(());
        };
        if plan.get(Self::STALLS).is_none_or(|planned| planned < stalls) {
            plan.replace(Self::STALLS);
        }
        match plan.get(Self::KIND).flatten() {
            Some(planned) if Some(planned.trim()) == kind.as_deref() => plan.keep(Self::KIND),
            Some(_) => plan.recompute(Built::SIGN),
            None => {}
        }
        Ok(())
    }
}

impl Upgrade for Barn {
    fn upgrade(version: u64, attributes: &mut Map<String, Json>) -> Result<()> {
        let boxes = attributes.remove("boxes").filter(|_| version == 0);
        attributes.insert("stalls".into(), boxes.ok_or_else(|| Error::new("it has no boxes"))?);
        Ok(())
    }
}

/// A file. It has no output, and no update.
#[derive(Schema)]
#[schema(name = "farm_paper", idempotent_create)]
struct Receipt {
    path: String,
}

impl Resource for Receipt {
    type Provider = Homestead;
    type Output = ();

    fn create(&mut self, cx: &Context<Homestead>) -> Result<()> {
        let files: files::Files = cx.files();
        files.create_directories("papers", 0o750)?;
        files.write(&self.path, cx.idempotency_token().as_bytes(), 0o640)
    }

    fn read(self, cx: &Context<Homestead>, (): ()) -> Result<Option<(Self, ())>> {
        let Some(files::Metadata { is_directory: false, size, mode, .. }) = cx.files().inspect(&self.path)? else {
            return Ok(None);
        };
        cx.log(Level::Debug, &format!("mode {mode:o}"));
        Ok(cx.files().read(&self.path)?.filter(|bytes| bytes.len() as u64 == size).map(|_| (self, ())))
    }

    fn delete(&self, cx: &Context<Homestead>, (): &()) -> Result<()> {
        cx.files().remove(&self.path)
    }
}

#[derive(Schema)]
#[schema(exactly_one_of(field, station))]
struct Weather {
    field: Option<String>,
    station: Option<i16>,
}

#[derive(Schema)]
struct Forecast {
    outlook: String,
}

impl DataSource for Weather {
    type Provider = Homestead;
    type Output = Forecast;

    fn read(&mut self, cx: &Context<Homestead>) -> Result<Forecast> {
        let path = format!("/weather/{}", http::segment(self.field.as_deref().unwrap_or("all"))?);
        let fetch = || Ok(api(cx).verbatim("GET", &path).send()?.success()?.text().into_owned());
        Ok(Forecast { outlook: cx.cached(&path, Duration::from_secs(60), fetch)? })
    }
}

// What follows is for the tests to call.

fn knock_every_way(cx: &Context<Homestead>) -> Result<Vec<(Option<String>, Vec<u8>)>> {
    let (client, password) = (cx.http(&cx.endpoint), cx.password.as_ref().ok_or_else(|| Error::new("no password"))?);
    let region = cx.aws_region()?.unwrap_or_else(|| "north-1".into());
    let requests = [
        client.clone().basic(Some("ann"), password).patch(["door"]).body("knock"),
        client.clone().oauth("https://login.test/token", "ann", password, &[("scope", "all")]).get(["door"]),
        client.clone().sigv4("sqs", &region).request("HEAD", ["door"]),
        client.get(["door"]).header("authorization", &password.reveal()?),
    ];
    let gist = |reply: http::Response| (reply.header("x-who").map(str::to_owned), reply.body().to_vec());
    requests.into_iter().map(|request| request.send().map(gist)).collect()
}

fn ring(cx: &Context<Homestead>) -> Result<(Option<String>, Vec<u8>)> {
    let mut bell: tcp::Connection = cx.connect("bell.test", 7, Some(&security(cx)))?;
    bell.write(b"ding")?;
    let heard = (bell.note(), [bell.read_exact(3)?, bell.read(10)?].concat());
    bell.hand_back("rung");
    Ok(heard)
}

fn doze(cx: &Context<Homestead>) -> Result<(Duration, SystemTime)> {
    let (start, left) = (cx.monotonic(), cx.time_left());
    cx.progress("dozing");
    [Level::Trace, Level::Info, Level::Warn].into_iter().for_each(|level| cx.log(level, "zzz"));
    cx.remember("dream", Duration::from_secs(60), &cx.random(4))?;
    cx.sleep(Duration::from_secs(3));
    let dream: Option<Vec<u8>> = cx.recall("dream");
    cx.forget("dream")?;
    let is_sound = dream.is_some_and(|it| it.len() == 4) && cx.recall::<Json>("dream").is_none();
    if !is_sound || cx.time_left() >= left {
        return Err(Error::new("a bad night"));
    }
    Ok((cx.monotonic() - start, cx.now()))
}
