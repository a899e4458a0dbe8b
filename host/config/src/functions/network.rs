//! Functions on IP addresses and their prefixes.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use bigdecimal::{BigDecimal, ToPrimitive};

use super::{Args, Function, FunctionError, FunctionResult, Kind, string_list, string_value};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("cidrcontains", &[Kind::String, Kind::String], Kind::Bool, cidrcontains),
    Function::new("cidrhost", &[Kind::String, Kind::Number], Kind::String, cidrhost),
    Function::new("cidrnetmask", &[Kind::String], Kind::String, cidrnetmask),
    Function::new("cidrsubnet", &[Kind::String, Kind::Number, Kind::Number], Kind::String, cidrsubnet),
    Function::new("cidrsubnets", &[Kind::String, Kind::Number], Kind::StringList, cidrsubnets).variadic(1),
];

/// A range of IPv4 or IPv6 addresses that share a prefix.
#[derive(Clone, Copy)]
struct Network {
    first_address: u128,
    /// The number of bits in an address, which is 32 or 128.
    address_bits: u32,
    /// The number of leading bits that all the addresses have in common.
    prefix_length: u32,
}

impl Network {
    fn from_argument(args: &Args, index: usize) -> FunctionResult<Self> {
        Self::parse_cidr(args.string(index))
            .ok_or_else(|| args.invalid_value(index, "this is not a prefix in CIDR notation, such as 10.0.0.0/16"))
    }

    fn parse_cidr(text: &str) -> Option<Self> {
        let (address, prefix_length) = text.split_once('/')?;
        let host = Self::parse_address(address)?;
        let prefix_length = parse_decimal(prefix_length)?;
        if prefix_length > host.address_bits {
            return None;
        }
        let mut network = Self { prefix_length, ..host };
        network.first_address &= !network.host_mask();
        Some(network)
    }

    /// Parses one address, as a network that has only that address. Unlike Rust's standard library, Terraform accepts
    /// leading zeros in IPv4, and reads such numbers as decimal.
    fn parse_address(text: &str) -> Option<Self> {
        if text.contains(':') {
            let address: Ipv6Addr = text.parse().ok()?;
            return Some(Self { first_address: address.to_bits(), address_bits: 128, prefix_length: 128 });
        }
        let mut octets = Vec::new();
        for part in text.split('.') {
            octets.push(u8::try_from(parse_decimal(part)?).ok()?);
        }
        let address = u32::from_be_bytes(octets.try_into().ok()?);
        Some(Self { first_address: address.into(), address_bits: 32, prefix_length: 32 })
    }

    fn host_bits(self) -> u32 {
        self.address_bits - self.prefix_length
    }

    /// Returns the mask of the bits after the prefix, which is also the highest host number.
    fn host_mask(self) -> u128 {
        low_bits_mask(self.host_bits())
    }

    fn last_address(self) -> u128 {
        self.first_address | self.host_mask()
    }

    /// Returns `bits` as an address of this network's family.
    fn to_ip(self, bits: u128) -> IpAddr {
        if self.address_bits == 32 {
            Ipv4Addr::from_bits(bits as u32).into()
        } else {
            Ipv6Addr::from_bits(bits).to_canonical()
        }
    }

    /// Returns the first subnet whose prefix is longer by the number of bits in the argument at `index`.
    fn first_subnet(self, args: &Args, index: usize) -> FunctionResult<Self> {
        let bits_left = self.host_bits();
        match u32::try_from(args.unsigned_integer(index)?) {
            Ok(new_bits) if new_bits <= bits_left => Ok(Self { prefix_length: self.prefix_length + new_bits, ..self }),
            _ => Err(FunctionError::new("the new prefix would be longer than an address")
                .quoting(format!("a /{} has {bits_left} bits left", self.prefix_length))
                .at_argument(index)),
        }
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let address = self.to_ip(self.first_address);
        // An IPv4 address that is mapped into IPv6 is written as IPv4, and so is the length of its prefix.
        let omitted_bits = if address.is_ipv4() { self.address_bits - 32 } else { 0 };
        write!(f, "{address}/{}", self.prefix_length.saturating_sub(omitted_bits))
    }
}

/// Parses digits that have no sign.
fn parse_decimal(text: &str) -> Option<u32> {
    if text.starts_with('+') { None } else { text.parse().ok() }
}

/// Returns a number in which only the lowest `count` bits are set.
fn low_bits_mask(count: u32) -> u128 {
    u128::MAX.unbounded_shr(128 - count)
}

/// Returns an argument that is a whole number, which may need more than 64 bits.
fn big_integer_argument(args: &Args, index: usize) -> FunctionResult<BigDecimal> {
    let number = args.number(index)?.to_exact_decimal();
    if !number.is_integer() {
        return Err(FunctionError::new("a whole number is required").at_argument(index));
    }
    Ok(number)
}

fn cidrcontains(args: &Args) -> FunctionResult {
    let outer = Network::from_argument(args, 0)?;
    let inner = match Network::parse_address(args.string(1)) {
        Some(host) => host,
        None => Network::from_argument(args, 1)?,
    };
    let first_ip = |network: Network| network.to_ip(network.first_address);
    let last_ip = |network: Network| network.to_ip(network.last_address());
    if first_ip(outer).is_ipv4() != first_ip(inner).is_ipv4() {
        return Err(FunctionError::new("one argument is IPv4 and the other IPv6"));
    }
    Ok((first_ip(outer) <= first_ip(inner) && last_ip(inner) <= last_ip(outer)).into())
}

fn cidrhost(args: &Args) -> FunctionResult {
    let network = Network::from_argument(args, 0)?;
    let host_number = big_integer_argument(args, 1)?;
    // A negative number counts back from the end.
    let offset = if host_number < 0 { host_number + network.host_mask() + 1u8 } else { host_number };
    match offset.to_u128() {
        Some(offset) if offset <= network.host_mask() => {
            string_value(network.to_ip(network.first_address | offset).to_string())
        }
        _ => Err(args.invalid_value(1, "the prefix has no host of this number")),
    }
}

fn cidrnetmask(args: &Args) -> FunctionResult {
    let network = Network::from_argument(args, 0)?;
    if network.address_bits != 32 {
        return Err(FunctionError::new("only an IPv4 prefix has a netmask").at_argument(0));
    }
    string_value(network.to_ip(!network.host_mask()).to_string())
}

fn cidrsubnet(args: &Args) -> FunctionResult {
    let network = Network::from_argument(args, 0)?;
    let mut subnet = network.first_subnet(args, 1)?;
    let max_subnet_number = low_bits_mask(subnet.prefix_length - network.prefix_length);
    let subnet_number = match big_integer_argument(args, 2)?.to_u128() {
        Some(number) if number <= max_subnet_number => number,
        _ => {
            return Err(
                args.invalid_value(2, "the subnet number does not fit in the bits that are added to the prefix")
            );
        }
    };
    subnet.first_address |= subnet_number.unbounded_shl(subnet.host_bits());
    string_value(subnet.to_string())
}

fn cidrsubnets(args: &Args) -> FunctionResult {
    let network = Network::from_argument(args, 0)?;
    // This is `None` once a subnet has reached the very end of the address space.
    let mut next_free_address = Some(network.first_address);
    let mut subnets = Vec::new();
    for index in 1..args.values.len() {
        if !(1..=32).contains(&args.integer(index)?) {
            return Err(FunctionError::new("a subnet must add from 1 to 32 bits").at_argument(index));
        }
        let mut subnet = network.first_subnet(args, index)?;
        let subnet_size = subnet.host_mask() + 1;
        let aligned_address = next_free_address.and_then(|address| address.checked_next_multiple_of(subnet_size));
        subnet.first_address = match aligned_address {
            Some(address) if address <= network.last_address() => address,
            _ => return Err(FunctionError::new("no room is left for this subnet").at_argument(index)),
        };
        next_free_address = subnet.last_address().checked_add(1);
        subnets.push(subnet.to_string());
    }
    string_list(subnets)
}
