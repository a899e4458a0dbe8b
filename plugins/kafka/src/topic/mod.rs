//! `kafka_topic`.

mod replicas;
mod retention;
mod settings;

use std::collections::BTreeMap;

use bulkhead_sdk::prelude::*;

use crate::broker::Broker;
use crate::cluster::Cluster;
use crate::protocol::Request;
use crate::protocol::configs::{AlterConfigs, DescribeConfigs, Overrides};
use crate::protocol::metadata::{Layout, Metadata, Partition};
use crate::protocol::refusal::*;
use crate::protocol::topics::{CreatePartitions, CreateTopic, DeleteTopic, Destinations, ListReassignments, Reassign};
use crate::{Identified, Kafka, intent, taken, throttle};

/// The replication factor that leaves the choice to the cluster.
const CLUSTER_DEFAULT: i16 = -1;

/// A topic.
#[derive(Schema, Default)]
#[schema(announces_create, key(name))]
pub(crate) struct Topic {
    /// Its name.
    #[schema(replace, pattern = "^[a-zA-Z0-9._-]{1,249}$")]
    name: String,
    /// How many partitions it has. Lowering this replaces the topic, and loses its messages.
    #[schema(min = 1)]
    partitions: i32,
    /// How many copies each partition has, or -1 to leave that to the cluster.
    #[schema(min = -1)]
    replication_factor: i16,
    /// The settings made on the topic itself, such as `retention.ms`.
    #[schema(default = BTreeMap::new())]
    config: BTreeMap<String, String>,
}

/// A topic as a broker has it.
struct Live {
    partitions: Vec<Partition>,
    overrides: Overrides,
}

impl Topic {
    fn identified(&self) -> Identified {
        Identified { id: self.name.clone() }
    }

    /// Both questions go out together, so that a read costs one round trip.
    fn describe(&self, broker: &mut Broker) -> Result<Verdict<Option<Live>>> {
        let (layout, configs) = (Metadata(Some(&self.name)), DescribeConfigs(&self.name));
        broker.send(&layout)?;
        broker.send(&configs)?;
        Ok(match (broker.receive(&layout)?.map(|layout| layout.partitions), broker.receive(&configs)?) {
            (Ok(None), _) => Ok(None),
            (Ok(Some(partitions)), Ok(overrides)) => Ok(Some(Live { partitions, overrides })),
            (Ok(Some(_)), Err(Refusal { code: UNKNOWN_TOPIC, .. })) => {
                Err(Refusal::new(BROKER_NOT_AVAILABLE, "It lists the topic, but has no settings for it."))
            }
            (Err(refusal), _) | (_, Err(refusal)) => Err(refusal),
        })
    }

    fn exists(&self, cx: &Context<Kafka>) -> Result<bool> {
        Ok(Cluster(cx).ask(&Metadata(Some(&self.name)))??.partitions.is_some())
    }

    fn wait_until(&self, cx: &Context<Kafka>, event: &str, holds: impl Fn(&Live) -> bool) -> Result<()> {
        Cluster(cx).wait_for(event, || {
            Ok(Cluster(cx).inquire(|broker| self.describe(broker))??.is_some_and(|live| holds(&live)))
        })
    }

    fn set_config(&self, cx: &Context<Kafka>, prior: &Self) -> Result<()> {
        let changes = settings::changes(&prior.config, &self.config, &cx.ignore_topic_config);
        if changes.is_empty() {
            return Ok(());
        }
        Cluster(cx).change(&AlterConfigs { topic: &self.name, changes: &changes })?.made(blame)?;
        let shown = Cluster(cx).wait("the settings to show", || {
            let live = Cluster(cx).inquire(|broker| self.describe(broker))??;
            let missing = settings::not_shown(&changes, &live.map(|live| live.overrides).unwrap_or_default());
            Ok(if missing.is_empty() {
                Poll::Ready(())
            } else {
                Poll::Pending(format!("not yet: {}", missing.join(", ")))
            })
        });
        shown.map_err(|error| match error.code() {
            Some("timeout") => error.at(Self::CONFIG).hint(
                "remove a setting that the broker accepts and ignores, as Redpanda does with `min.insync.replicas`; \
                 to wait longer, raise the provider's `timeout`",
            ),
            _ => error,
        })
    }

    /// The topic's layout once the moves under way have ended. Until then a partition lists its old and
    /// its new replicas, and to drop the surplus would undo someone's rebalancing.
    fn settled_layout(&self, cx: &Context<Kafka>, partitions: &[Partition]) -> Result<Layout> {
        let indexes: Vec<_> = partitions.iter().map(|partition| partition.index).collect();
        let moving = ListReassignments { topic: &self.name, partitions: &indexes };
        Ok(Cluster(cx).inquire_of_controller(|broker| {
            let can_list = broker.version(&ListReassignments::API).is_ok();
            let mut destinations = match can_list.then(|| broker.ask(&moving)).transpose()? {
                // A user who may not see the moves cannot disturb them either.
                None | Some(Err(Refusal { code: CLUSTER_FORBIDDEN, .. })) => Destinations::new(),
                Some(Ok(destinations)) => destinations,
                Some(Err(refusal)) => return Ok(Err(refusal)),
            };
            // Asked second, so that it shows any move that ended too early to be listed.
            Ok(broker.ask(&Metadata(Some(&self.name)))?.map(|mut layout| {
                for partition in layout.partitions.iter_mut().flatten() {
                    if let Some(replicas) = destinations.remove(&partition.index) {
                        partition.replicas = replicas;
                    }
                }
                layout
            }))
        })??)
    }

    fn observed_factor(&self, cx: &Context<Kafka>, partitions: &[Partition]) -> Result<i16> {
        let known = self.replication_factor;
        if known == CLUSTER_DEFAULT {
            return Ok(known);
        }
        // An import knows no factor yet.
        let may_be_moving = known > 0 && replicas::factor(partitions, known) > known;
        let settled = if may_be_moving { self.settled_layout(cx, partitions)?.partitions } else { None };
        Ok(replicas::factor(settled.as_deref().unwrap_or(partitions), known))
    }

    fn set_replication(&self, cx: &Context<Kafka>, factor: usize) -> Result<()> {
        let listed = Cluster(cx).ask(&Metadata(Some(&self.name)))??.partitions;
        let layout = self.settled_layout(cx, &listed.unwrap_or_default())?;
        let partitions = layout.partitions.ok_or_else(|| Refusal::new(UNKNOWN_TOPIC, ""))?;
        let moves =
            replicas::moves(&partitions, &layout.brokers, factor).map_err(|e| e.at(Self::REPLICATION_FACTOR))?;
        if moves.is_empty() {
            return Ok(());
        }
        Cluster(cx).change(&Reassign { topic: &self.name, moves: &moves })?.made(blame)?;
        self.wait_until(cx, "the replicas to move", |live| replicas::arrived(&partitions, &live.partitions, factor))
    }

    fn add_partitions(&self, cx: &Context<Kafka>) -> Result<()> {
        Cluster(cx).change(&CreatePartitions { topic: &self.name, total: self.partitions })?.made(blame)?;
        let total = usize::try_from(self.partitions)?;
        self.wait_until(cx, "the new partitions to show", |live| live.partitions.len() >= total)
    }
}

/// The error for a refused change, at the attribute that caused it.
fn blame(refusal: Refusal) -> Error {
    let (code, error) = (refusal.code, Error::from(refusal));
    match code {
        INVALID_TOPIC => error.at(Topic::NAME),
        TOPIC_FORBIDDEN => error.hint(
            "on the topic, creating takes the operation Create, settings AlterConfigs, partitions Alter, \
             and deleting Delete",
        ),
        CLUSTER_FORBIDDEN => error.hint("moving replicas takes the operation Alter on the cluster"),
        INVALID_PARTITIONS => error.at(Topic::PARTITIONS),
        INVALID_REPLICATION_FACTOR | INVALID_REPLICA_ASSIGNMENT => error.at(Topic::REPLICATION_FACTOR),
        INVALID_CONFIG => error.at(Topic::CONFIG),
        _ => error,
    }
}

impl Resource for Topic {
    type Provider = Kafka;
    type Output = Identified;

    fn create(&mut self, cx: &Context<Kafka>) -> Result<Identified> {
        let Self { name, partitions, replication_factor, config } = &*self;
        let (_name, taken) = (cx.lock(&format!("topic {name}"))?, taken("topic", name).at(Self::NAME));
        // The check of the name must not be old by the time that the create is sent.
        throttle::wait_for_next_change(cx)?;
        if self.exists(cx).map_err(Error::rejected)? {
            return Err(taken.rejected());
        }
        intent::noting(cx, || cx.checkpoint(Stage::Intended, self, &self.identified()));
        let request = CreateTopic { name, partitions: *partitions, replication_factor: *replication_factor, config };
        let explain = |refusal: Refusal| match refusal.code {
            TOPIC_EXISTS => taken.detail(refusal.message),
            _ => blame(refusal),
        };
        let was_made = Cluster(cx).change(&request)?.made(explain)?;
        if was_made {
            cx.checkpoint(Stage::Complete, self, &self.identified());
        }
        Cluster(cx).wait_for_new("topic", was_made, || self.exists(cx)).map(|()| self.identified())
    }

    fn read(mut self, cx: &Context<Kafka>, _: Identified) -> Result<Option<(Self, Identified)>> {
        let live = intent::find(cx, || Cluster(cx).find(|broker| self.describe(broker)))?;
        let Some(Live { partitions, overrides }) = live else { return Ok(None) };
        self.partitions = partitions.len().try_into()?;
        self.replication_factor = self.observed_factor(cx, &partitions)?;
        self.config = settings::observed(overrides, &self.config, &cx.ignore_topic_config);
        let identified = self.identified();
        Ok(Some((self, identified)))
    }

    fn delete(&self, cx: &Context<Kafka>, _: &Identified) -> Result<()> {
        let changed = Cluster(cx).change(&DeleteTopic(&self.name))?;
        // The controller gives the second code if another delete comes between its looking up the name and deleting.
        if !changed.is_refused_with(&[UNKNOWN_TOPIC, UNKNOWN_TOPIC_ID]) {
            changed.made(blame)?;
        }
        Cluster(cx).wait_for("the topic to go", || Ok(!self.exists(cx)?))
    }
}

impl Update for Topic {
    fn update(&mut self, cx: &Context<Kafka>, prior: &Self, identified: Identified) -> Result<Identified> {
        self.set_config(cx, prior)?;
        // New partitions copy the factor of the old ones, so that changes first.
        if self.replication_factor != prior.replication_factor && self.replication_factor != CLUSTER_DEFAULT {
            self.set_replication(cx, self.replication_factor.try_into()?)?;
        }
        if self.partitions != prior.partitions {
            self.add_partitions(cx)?;
        }
        Ok(identified)
    }
}

impl Import for Topic {
    fn import(cx: &Context<Kafka>, id: &str) -> Result<Option<(Self, Identified)>> {
        Self { name: id.to_owned(), ..Self::default() }.read(cx, Identified { id: id.to_owned() })
    }
}

impl Validate for Topic {
    fn validate(config: &Draft<Self>, problems: &mut Diagnostics) {
        if config.get(Self::REPLICATION_FACTOR) == Some(0) {
            let error = Self::REPLICATION_FACTOR.error("a topic needs at least 1 replica");
            problems.error(error.hint("-1 leaves the number to the cluster"));
        }
        if matches!(config.get(Self::NAME).as_deref(), Some("." | "..")) {
            problems.error(Self::NAME.error("a topic cannot be called `.` or `..`"));
        }
    }
}

/// Fails if the cluster is sure to refuse the topic that is to replace the present one.
fn check_enough_brokers(plan: &Plan<Topic>, cx: &Context<Kafka>) -> Result<()> {
    let Some(((prior, _), factor)) = plan.prior().zip(plan.get(Topic::REPLICATION_FACTOR)) else { return Ok(()) };
    let brokers = Cluster(cx).ask(&Metadata(Some(&prior.name)))??.brokers.len();
    if usize::try_from(factor).is_ok_and(|factor| factor > brokers) {
        let problem = format!("the new topic needs {factor} brokers, and the cluster has {brokers}");
        return Err(Topic::REPLICATION_FACTOR.error(problem));
    }
    Ok(())
}

impl Refine for Topic {
    fn refine(plan: &mut Plan<Self>, cx: Option<&Context<Kafka>>) -> Result<()> {
        let Some((prior, _)) = plan.prior() else { return Ok(()) };
        let present = prior.partitions;
        let shrinks = plan.get(Self::PARTITIONS).is_some_and(|partitions| partitions < present);
        let keeps_name = plan.get(Self::NAME).is_some_and(|name| name == prior.name);
        let ignored = cx.map(|cx| cx.ignore_topic_config.clone()).unwrap_or_default();
        if let Some(config) = plan.get(Self::CONFIG) {
            let changes = settings::changes(&prior.config, &config, &ignored);
            let (is_unchanged, loss) = (changes.is_empty(), retention::loss(&prior.config, &changes));
            if is_unchanged {
                plan.keep(Self::CONFIG);
            }
            if let Some(reason) = loss {
                plan.discards_data(&reason);
            }
        }
        if plan.get(Self::REPLICATION_FACTOR) == Some(CLUSTER_DEFAULT) {
            plan.keep(Self::REPLICATION_FACTOR);
        }
        if shrinks {
            plan.replace(Self::PARTITIONS);
        }
        if let Some(cx) = cx.filter(|_| shrinks || !keeps_name) {
            check_enough_brokers(plan, cx)?;
        }
        // This also comes about with no edit at all, when someone has added partitions by hand.
        if let Some(cx) = cx.filter(|_| shrinks && keeps_name) {
            let loss = "Kafka cannot remove partitions, so the topic will be replaced and its messages lost";
            cx.warn(Self::PARTITIONS.error(loss).hint(format!("to keep it, set `partitions = {present}`")));
        }
        Ok(())
    }
}
