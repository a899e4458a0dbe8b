//! Resolves a granted name to the addresses that the host may connect to for it.

use std::error::Error;
use std::io;
use std::net::{IpAddr, Ipv6Addr};

use futures::future::BoxFuture;

/// The IPv6 address of the EC2 metadata service, which is treated like a link-local one.
const EC2_METADATA: Ipv6Addr = Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254);

/// Looks up names. The sandbox asks only about names that the policy grants, and about proxies.
pub trait Resolver: Send + Sync {
    /// Returns the addresses of `name`.
    fn resolve<'a>(&'a self, name: &'a str) -> BoxFuture<'a, io::Result<Vec<IpAddr>>>;
}

/// The resolver of the operating system.
pub(crate) struct SystemResolver;

impl Resolver for SystemResolver {
    fn resolve<'a>(&'a self, name: &'a str) -> BoxFuture<'a, io::Result<Vec<IpAddr>>> {
        Box::pin(async move {
            let addresses = tokio::net::lookup_host((name, 0)).await?;
            Ok(addresses.map(|address| address.ip()).collect())
        })
    }
}

/// Resolves `name` once, and returns only the addresses that the grant of a name covers.
pub(crate) async fn resolve(resolver: &dyn Resolver, name: &str) -> io::Result<Vec<IpAddr>> {
    remove_link_local(resolver.resolve(name).await?)
}

/// Removes the link-local addresses, and fails if no address is left.
///
/// Whoever controls a name can point it anywhere, and clouds hand out credentials at link-local addresses. So those
/// are reached only through a grant of the address itself.
fn remove_link_local(addresses: Vec<IpAddr>) -> io::Result<Vec<IpAddr>> {
    let (refused, allowed): (Vec<_>, Vec<_>) = addresses.into_iter().partition(is_link_local);
    if !allowed.is_empty() {
        return Ok(allowed);
    }
    match refused.first() {
        Some(address) => Err(io::Error::other(LinkLocalAddress(*address))),
        None => Err(io::Error::other("the name has no address")),
    }
}

fn is_link_local(address: &IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local() || address == EC2_METADATA,
    }
}

/// The refusal to connect to a link-local address that a granted name has resolved to.
#[derive(Debug, thiserror::Error)]
#[error("the name resolves to the link-local address {0}, which a grant of the name does not cover")]
struct LinkLocalAddress(IpAddr);

/// Returns whether a connection failed because its name resolved only to link-local addresses.
pub(crate) fn is_link_local_refusal(error: &(dyn Error + 'static)) -> bool {
    let mut causes = std::iter::successors(Some(error), |&error| error.source());
    causes.any(|cause| {
        // An `io::Error` does not give the error that it wraps as its source.
        let wrapped = cause.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
        wrapped.is_some_and(|wrapped| wrapped.is::<LinkLocalAddress>())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn addresses(texts: &[&str]) -> Vec<IpAddr> {
        texts.iter().map(|text| text.parse().unwrap()).collect()
    }

    #[test]
    fn a_name_never_leads_to_a_link_local_address() {
        for text in ["169.254.169.254", "::ffff:169.254.0.1", "fe80::1", "fd00:ec2::254"] {
            assert!(remove_link_local(addresses(&[text])).unwrap_err().to_string().contains("link-local"), "{text}");
            assert_eq!(remove_link_local(addresses(&[text, "127.0.0.1"])).unwrap(), addresses(&["127.0.0.1"]));
        }
    }
}
