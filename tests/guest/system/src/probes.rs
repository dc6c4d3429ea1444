//! Attempts to reach what was not granted. Each reports what the host said.

use oloproof_sdk::export::system::bindings::oloproof::eval::models;
use serde_json::{Value, json};
use wasip2::cli::{environment, stdin};
use wasip2::filesystem::preopens;
use wasip2::filesystem::types::{DescriptorFlags, OpenFlags, PathFlags};
use wasip2::http::outgoing_handler;
use wasip2::http::types::{Fields, OutgoingRequest, Scheme};
use wasip2::sockets::network::IpAddressFamily;
use wasip2::sockets::{instance_network, ip_name_lookup, tcp_create_socket, udp_create_socket};

pub fn surroundings() -> Value {
    json!({
        "environment": environment::get_environment(),
        "arguments": environment::get_arguments(),
        "folders": preopens::get_directories().len(),
        "stdin": stdin::get_stdin().blocking_read(64).unwrap_or_default(),
    })
}

/// Opens a path exactly as given, which the SDK's `fs` does not.
pub fn open(path: &str) -> Value {
    let (root, _) = preopens::get_directories().remove(0);
    let follow = PathFlags::SYMLINK_FOLLOW;
    let opened = root.open_at(follow, path, OpenFlags::empty(), DescriptorFlags::READ);
    json!(opened.map_or_else(|code| code.name(), |_| "opened"))
}

pub fn write(path: &str) -> Value {
    let (root, _) = preopens::get_directories().remove(0);
    let open = |path, how, access| root.open_at(PathFlags::empty(), path, how, access).is_ok();
    json!({
        "write": open(path, OpenFlags::empty(), DescriptorFlags::WRITE),
        "truncate": open(path, OpenFlags::TRUNCATE, DescriptorFlags::READ),
        "create": open("new", OpenFlags::CREATE, DescriptorFlags::WRITE),
        "rename": root.rename_at(path, &root, "moved").is_ok(),
        "remove": root.unlink_file_at(path).is_ok(),
    })
}

pub fn sockets() -> Value {
    let network = instance_network::instance_network();
    let said = |error: Option<wasip2::sockets::network::ErrorCode>| error.map(|code| code.name());
    json!({
        "tcp": said(tcp_create_socket::create_tcp_socket(IpAddressFamily::Ipv4).err()),
        "udp": said(udp_create_socket::create_udp_socket(IpAddressFamily::Ipv4).err()),
        "lookup": said(ip_name_lookup::resolve_addresses(&network, "localhost").err()),
    })
}

pub fn http(authority: &str) -> Value {
    let request = OutgoingRequest::new(Fields::new());
    request.set_scheme(Some(&Scheme::Http)).unwrap();
    request.set_authority(Some(authority)).unwrap();
    request.set_path_with_query(Some("/")).unwrap();
    let response = outgoing_handler::handle(request, None).and_then(|pending| {
        pending.subscribe().block();
        pending.get().unwrap().unwrap()
    });
    json!(format!("{:?}", response.map(|response| response.status())))
}

pub fn model(name: &str) -> Value {
    json!(format!("{:?}", models::complete(&model_request(name))))
}

pub fn model_request(name: &str) -> models::ModelRequest {
    models::ModelRequest {
        model: name.into(),
        messages: vec![models::Message::User("Hello".into())],
        tools: Vec::new(),
        tool_choice: models::ToolChoice::Auto,
        format: models::ReplyFormat::Text,
        max_tokens: None,
        temperature: None,
        stop: Vec::new(),
    }
}
