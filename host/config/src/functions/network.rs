//! Functions on IP addresses and their prefixes.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use bigdecimal::{BigDecimal, ToPrimitive};

use super::Sort::{Bool, Num, Text, Texts};
use super::{Answer, Args, Fault, Function, function, string, strings};

pub(super) const FUNCTIONS: &[Function] = &[
    function("cidrcontains", &[Text, Text], Bool, cidrcontains),
    function("cidrhost", &[Text, Num], Text, cidrhost),
    function("cidrnetmask", &[Text], Text, cidrnetmask),
    function("cidrsubnet", &[Text, Num, Num], Text, cidrsubnet),
    function("cidrsubnets", &[Text, Num], Texts, cidrsubnets).at_least(1),
];

/// A range of addresses of either family.
#[derive(Clone, Copy)]
struct Network {
    first: u128,
    /// Bits in an address.
    width: u32,
    /// Bits that its addresses have in common.
    prefix: u32,
}

impl Network {
    fn of(args: &Args, index: usize) -> Answer<Self> {
        let parse = || {
            let (address, prefix) = args.text(index).split_once('/')?;
            let host = Self::single(address)?;
            let network = Self { prefix: decimal(prefix).filter(|prefix| *prefix <= host.width)?, ..host };
            Some(Self { first: host.first & !network.span(), ..network })
        };
        parse().ok_or_else(|| {
            Fault::new("this is not a prefix in CIDR notation, such as 10.0.0.0/16").quoting(args.get(index)).of(index)
        })
    }

    /// One address. Unlike std, Terraform takes leading zeros in IPv4, as decimal.
    fn single(text: &str) -> Option<Self> {
        if text.contains(':') {
            return Some(Self { first: text.parse::<Ipv6Addr>().ok()?.to_bits(), width: 128, prefix: 128 });
        }
        let octets: Vec<u8> = text.split('.').map(|part| decimal(part)?.try_into().ok()).collect::<Option<_>>()?;
        Some(Self { first: u32::from_be_bytes(octets.try_into().ok()?).into(), width: 32, prefix: 32 })
    }

    /// How far its last address is from its first.
    fn span(self) -> u128 {
        ones(self.width - self.prefix)
    }

    fn last(self) -> u128 {
        self.first | self.span()
    }

    fn address(self, bits: u128) -> IpAddr {
        if self.width == 32 {
            Ipv4Addr::from_bits(bits as u32).into()
        } else {
            Ipv6Addr::from_bits(bits).to_canonical()
        }
    }

    /// Its first subnet whose prefix is longer by argument `index`.
    fn extended(self, args: &Args, index: usize) -> Answer<Self> {
        let room = self.width - self.prefix;
        let more = u32::try_from(args.natural(index)?).ok().filter(|more| *more <= room).ok_or_else(|| {
            let detail = format!("a /{} has {room} bits left", self.prefix);
            Fault::new("the new prefix would be longer than an address").quoting(detail).of(index)
        })?;
        Ok(Self { prefix: self.prefix + more, ..self })
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let address = self.address(self.first);
        // An IPv4 address inside IPv6 is written as IPv4, and so is its prefix.
        let hidden = if address.is_ipv4() { self.width - 32 } else { 0 };
        write!(f, "{address}/{}", self.prefix.saturating_sub(hidden))
    }
}

fn decimal(text: &str) -> Option<u32> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

fn ones(count: u32) -> u128 {
    u128::MAX.unbounded_shr(128 - count)
}

fn wide_whole(args: &Args, index: usize) -> Answer<BigDecimal> {
    let number = Some(args.number(index)?.to_exact_decimal()).filter(BigDecimal::is_integer);
    number.ok_or_else(|| Fault::new("a whole number is required").of(index))
}

fn cidrcontains(args: &Args) -> Answer {
    let outer = Network::of(args, 0)?;
    let inner = Network::single(args.text(1)).map_or_else(|| Network::of(args, 1), Ok)?;
    let ends = |network: Network| [network.first, network.last()].map(|bits| network.address(bits));
    let ([first, last], [from, to]) = (ends(outer), ends(inner));
    if first.is_ipv4() != from.is_ipv4() {
        return Err(Fault::new("one argument is IPv4 and the other IPv6"));
    }
    Ok((first <= from && to <= last).into())
}

fn cidrhost(args: &Args) -> Answer {
    let (network, number) = (Network::of(args, 0)?, wide_whole(args, 1)?);
    // A negative number counts back from the end.
    let offset = if number < 0 { number + network.span() + 1u8 } else { number };
    let offset = offset.to_u128().filter(|offset| *offset <= network.span());
    let offset =
        offset.ok_or_else(|| Fault::new("the prefix has no host of this number").quoting(args.get(1)).of(1))?;
    string(network.address(network.first | offset).to_string())
}

fn cidrnetmask(args: &Args) -> Answer {
    match Network::of(args, 0)? {
        network @ Network { width: 32, .. } => string(network.address(!network.span()).to_string()),
        _ => Err(Fault::new("only an IPv4 prefix has a netmask").of(0)),
    }
}

fn cidrsubnet(args: &Args) -> Answer {
    let network = Network::of(args, 0)?;
    let subnet = network.extended(args, 1)?;
    let number = wide_whole(args, 2)?.to_u128().filter(|number| *number <= ones(subnet.prefix - network.prefix));
    let number = number.ok_or_else(|| Fault::new("the new bits cannot hold this number").quoting(args.get(2)).of(2))?;
    string(Network { first: network.first | number.unbounded_shl(subnet.width - subnet.prefix), ..subnet }.to_string())
}

fn cidrsubnets(args: &Args) -> Answer {
    let network = Network::of(args, 0)?;
    let (mut free, mut subnets) = (Some(network.first), Vec::new());
    for index in 1..args.values.len() {
        if !(1..=32).contains(&args.whole(index)?) {
            return Err(Fault::new("a subnet must add from 1 to 32 bits").of(index));
        }
        let size = network.extended(args, index)?;
        let first = free.and_then(|free| free.checked_next_multiple_of(size.span() + 1));
        let first = first.filter(|first| *first <= network.last());
        let subnet =
            Network { first: first.ok_or_else(|| Fault::new("no room is left for this subnet").of(index))?, ..size };
        free = subnet.last().checked_add(1);
        subnets.push(subnet.to_string());
    }
    strings(subnets)
}
