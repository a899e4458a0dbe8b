//! Asks WASI for what an ordinary program gets, and tells what came of it.

use bulkhead_test_guests::*;
use wasip2::cli::{environment, stdin};
use wasip2::filesystem::preopens;
use wasip2::sockets::network::IpAddressFamily;
use wasip2::sockets::{instance_network, ip_name_lookup, tcp_create_socket, udp_create_socket};

bare_guest!(act);

fn act(input: &str) -> Result<String> {
    let refusal =
        |error: Option<wasip2::sockets::network::ErrorCode>| error.map_or("granted", |code| code.name()).into();
    Ok(match input {
        "variables" => environment::get_environment().len().to_string(),
        "arguments" => environment::get_arguments().len().to_string(),
        "directories" => preopens::get_directories().len().to_string(),
        "stdin" => format!("{:?}", stdin::get_stdin().read(1)),
        "tcp" => refusal(tcp_create_socket::create_tcp_socket(IpAddressFamily::Ipv4).err()),
        "udp" => refusal(udp_create_socket::create_udp_socket(IpAddressFamily::Ipv4).err()),
        "lookup" => {
            refusal(ip_name_lookup::resolve_addresses(&instance_network::instance_network(), "127.0.0.1").err())
        }
        _ => panic!("{input}"),
    })
}
