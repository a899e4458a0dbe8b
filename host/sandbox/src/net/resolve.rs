//! From a granted name to the addresses that may be dialled for it.

use std::error::Error;
use std::io;
use std::net::{IpAddr, Ipv6Addr};

use futures::future::BoxFuture;

/// Looks up names. The sandbox asks only about names that the policy grants, and about proxies.
pub trait Resolver: Send + Sync {
    /// The addresses of `name`.
    fn resolve<'a>(&'a self, name: &'a str) -> BoxFuture<'a, io::Result<Vec<IpAddr>>>;
}

pub(crate) struct SystemResolver;

impl Resolver for SystemResolver {
    fn resolve<'a>(&'a self, name: &'a str) -> BoxFuture<'a, io::Result<Vec<IpAddr>>> {
        Box::pin(async move { Ok(tokio::net::lookup_host((name, 0)).await?.map(|address| address.ip()).collect()) })
    }
}

/// Resolves `name` once, and keeps the addresses that a name can grant.
pub(crate) async fn resolve(resolver: &dyn Resolver, name: &str) -> io::Result<Vec<IpAddr>> {
    vet(resolver.resolve(name).await?)
}

/// Whoever controls a name can point it anywhere, and clouds hand out credentials at link-local
/// addresses. So those are reached only through a grant of the address itself.
fn vet(addresses: Vec<IpAddr>) -> io::Result<Vec<IpAddr>> {
    const EC2_METADATA: Ipv6Addr = Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254);
    let (refused, allowed): (Vec<_>, Vec<_>) =
        addresses.into_iter().partition(|address| match address.to_canonical() {
            IpAddr::V4(address) => address.is_link_local(),
            IpAddr::V6(address) => address.is_unicast_link_local() || address == EC2_METADATA,
        });
    match (allowed.is_empty(), refused.first()) {
        (false, _) => Ok(allowed),
        (true, Some(address)) => Err(io::Error::other(LinkLocalAddress(*address))),
        (true, None) => Err(io::Error::other("the name has no address")),
    }
}

/// The refusal to connect to a link-local address that a granted name has resolved to.
#[derive(Debug, thiserror::Error)]
#[error("a name does not grant the link-local address {0}")]
struct LinkLocalAddress(IpAddr);

/// Says whether a connection failed because its name resolved only to link-local addresses.
pub(crate) fn is_link_local_refusal(error: &(dyn Error + 'static)) -> bool {
    let mut causes = std::iter::successors(Some(error), |&error| error.source());
    causes.any(|cause| {
        let inner = cause.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
        inner.is_some_and(|inner| inner.is::<LinkLocalAddress>())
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
            assert!(vet(addresses(&[text])).unwrap_err().to_string().contains("link-local"), "{text}");
            assert_eq!(vet(addresses(&[text, "127.0.0.1"])).unwrap(), addresses(&["127.0.0.1"]));
        }
    }
}
