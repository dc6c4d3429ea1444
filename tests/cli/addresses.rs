//! Components that are named by a URL or pulled from a registry.

use std::fs;

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::*;

fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

fn whole(status: u16, headers: String, body: impl Into<Vec<u8>>) -> Reply {
    Reply::Whole { status, headers, body: body.into() }
}

#[test]
fn a_url_on_the_command_line_needs_its_digest() {
    let guest = fs::read(checkout("tests/guest/system.wasm")).unwrap();
    let (digest, project) = (sha256(&guest), Project::scoring(1, 0, 0).with_own_cache());
    let server = Server::start(move |_| whole(200, String::new(), guest.clone()));
    let run = |end: &str| {
        project
            .run(&format!("run --component {}/theirs.wasm?signature=hush{end}", server.origin))
            .never_says("hush")
    };
    run("").exits(2).says("#sha256=");
    run(&format!("#sha256={}", "0".repeat(64))).exits(2).says(&format!("its digest is {digest}"));
    run(&format!("#sha256={digest}"))
        .says("1 / 1 observed")
        .says(&format!("theirs: sha256:{digest}"));
}

#[test]
fn a_registry_is_given_dockers_credentials_for_a_token_and_a_tag_is_pinned() {
    let guest = wat::system("", "", r#"{"label": "yes"}"#);
    let layer = json!({"mediaType": "application/wasm", "digest": format!("sha256:{}", sha256(&guest)), "size": guest.len()});
    let manifest = json!({"schemaVersion": 2, "config": layer, "layers": [layer]}).to_string();
    let digest = sha256(manifest.as_bytes());
    let server = Server::start(move |request| {
        let challenge = format!(
            "www-authenticate: Bearer realm=\"http://{}/token\",service=\"test\"\r\n",
            request.headers["host"]
        );
        match (request.path.as_str(), request.headers.get("authorization").map(String::as_str)) {
            (path, Some("Basic bWU6cGFzcw==")) if path.starts_with("/token") => {
                whole(200, String::new(), r#"{"token": "granted"}"#)
            }
            ("/v2/team/entry/manifests/v1", Some("Bearer granted")) => {
                whole(200, String::new(), manifest.clone())
            }
            (path, Some("Bearer granted")) if path.contains("/blobs/") => {
                whole(200, String::new(), guest.clone())
            }
            _ => whole(401, challenge, "{}"),
        }
    });
    let project =
        Project::scoring(1, 0, 0).with_own_cache().with_variable("DOCKER_CONFIG", "../docker");
    let registry = server.origin.trim_start_matches("http://");
    let reference = format!("oci://{registry}/team/entry:v1");
    project.run(&format!("run --component {reference}")).exits(2).says("docker login");
    project.write(
        "../docker/config.json",
        json!({"auths": {registry: {"auth": "bWU6cGFzcw=="}}}).to_string(),
    );
    let pinned = format!("oci://{registry}/team/entry@sha256:{digest}");
    project.run(&format!("run --component {reference}")).says("1 / 1 observed").says(&pinned);
    let run = project.run("runs --json").document();
    assert_eq!(
        (&run["system"]["name"], &run["component"]["address"]),
        (&json!("entry"), &json!(pinned))
    );

    let asked = server.requests().len();
    project
        .answered_by(&format!("component: {reference}"))
        .run("run")
        .exits(2)
        .says("needs your consent");
    assert_eq!(server.requests().len(), asked);
    project.run("run --trust").says("1 / 1 observed");
}
