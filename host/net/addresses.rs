//! Keeps a host name that looks public from resolving to a private address. The user consents to
//! the name, but whoever owns the name chooses the address.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::Host;

const PRIVATE_SUFFIXES: [&str; 4] = [".localhost", ".local", ".internal", ".home.arpa"];

#[derive(Debug, thiserror::Error)]
#[error("its name leads to the private address {0}")]
pub struct PrivateAddress(IpAddr);

/// A DNS resolver that can filter out private addresses. The connection is made to the addresses
/// that were checked, so a second DNS answer changes nothing.
pub struct Resolver {
    /// The name that must resolve to public addresses, if any. Other names are not checked, since a
    /// proxy's name is the user's own choice.
    pub public_only: Option<String>,
    pub overrides: Vec<(String, IpAddr)>,
}

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let name = name.as_str().to_owned();
        let must_be_public = self.public_only.as_ref() == Some(&name);
        let mut found: Vec<SocketAddr> = (self.overrides.iter())
            .filter(|(known, _)| *known == name)
            .map(|&(_, address)| SocketAddr::new(address, 0))
            .collect();
        Box::pin(async move {
            if found.is_empty() {
                found.extend(tokio::net::lookup_host((name.as_str(), 0)).await?);
            }
            let (usable, private): (Vec<_>, Vec<_>) =
                found.into_iter().partition(|address| !must_be_public || is_public(address.ip()));
            match private.first() {
                Some(address) if usable.is_empty() => Err(PrivateAddress(address.ip()).into()),
                _ => Ok(Box::new(usable.into_iter()) as Addrs),
            }
        })
    }
}

/// Whether the host is visibly not on the internet, such as `localhost` or `10.0.0.1`.
pub fn looks_private(host: &Host<&str>) -> bool {
    match *host {
        Host::Domain(name) => {
            !name.contains('.') || PRIVATE_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        }
        Host::Ipv4(address) => !is_public(address.into()),
        Host::Ipv6(address) => !is_public(address.into()),
    }
}

pub fn is_loopback(host: &Host<&str>) -> bool {
    match *host {
        Host::Domain(name) => name == "localhost" || name.ends_with(".localhost"),
        Host::Ipv4(address) => address.is_loopback() || address.is_unspecified(),
        Host::Ipv6(address) => address.to_canonical().is_loopback(),
    }
}

/// Whether an address is public, going by the special-purpose registries of RFC 6890.
fn is_public(address: IpAddr) -> bool {
    let embedded =
        |high: u16, low: u16| Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into();
    match address.to_canonical() {
        IpAddr::V4(address) => !matches!(
            address.octets(),
            [0 | 10 | 127 | 224.., ..]
                | [100, 64..=127, ..]
                | [169, 254, ..]
                | [172, 16..=31, ..]
                | [192, 0, 0, _]
                | [192, 168, ..]
                | [198, 18 | 19, ..]
        ),
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 carry an IPv4 address.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public(embedded(high, low))
            }
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::is_public;

    #[test]
    fn private_addresses_in_each_of_their_spellings() {
        let private = "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.2 169.254.0.7 172.31.0.1 192.168.0.1 255.255.255.255 \
                       :: ::1 fe80::1 fd00::1 ::ffff:127.0.0.1 ::127.0.0.1 64:ff9b::a00:1 2002:c0a8:1::";
        let public =
            "100.128.0.1 172.32.0.1 203.0.113.7 2001:db8::1 ::ffff:203.0.113.7 64:ff9b::cb00:7107";
        for (addresses, expected) in [(private, false), (public, true)] {
            for address in addresses.split_whitespace() {
                assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
            }
        }
    }
}
