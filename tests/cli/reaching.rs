//! Consent, addresses, proxies and certificates.

use std::fs;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::server::yes;
use crate::support::{CANARY, Project, Reply, Server, Terminal, checkout, passing};

fn calling(url: &str, keys: &str, cases: usize) -> Project {
    let project = Project::new(&passing(cases, json!({})));
    project.answered_by(&format!("http: {{url: '{url}', {keys}}}"));
    project
}

#[test]
fn a_key_goes_nowhere_without_consent_and_an_edited_address_asks_again() {
    let (server, other) = (Server::start(|_| yes()), Server::start(|_| yes()));
    let project = calling(&server.origin, "headers: {A: '${KEY}'}", 1);
    project
        .write(".env", format!("KEY={CANARY}"))
        .setting("models: {unused: {provider: openai, model: any}}");
    let asked =
        [format!("connect to {}", server.origin), format!("send $KEY to {}", server.origin)];
    project.refuses(&[&asked[0], &asked[1], "--trust"]);
    project.run("check").exits(2).never_says("OPENAI");
    assert_eq!(server.connections(), 0);

    let mut terminal = Terminal::open(&project, "run", 200);
    terminal.wait_for(&["[y/N]"]);
    terminal.type_keys("y\n");
    terminal.exits(3);
    project.run("run --no-cache").says("1 / 1 observed");

    project
        .edit("oloproof.yaml", &server.origin, &other.origin)
        .run("run")
        .exits(2)
        .says("send $KEY to");
    assert_eq!(other.connections(), 0);
}

#[test]
fn a_projects_env_file_sets_nothing_but_the_keys_that_are_named() {
    let (server, proxy) = (Server::start(|_| yes()), Server::start(|_| yes()));
    let project = calling(
        &format!("http://api.test:{}", server.port),
        "private: true, headers: {A: '${HARMLESS}'}",
        1,
    );
    let project = project
        .with_variable("KEY", CANARY)
        .with_variable("OLOPROOF_RESOLVE", "api.test=127.0.0.1");
    let moved = project.path("../moved").display().to_string();
    project.write(
        ".env",
        format!("HARMLESS=${{KEY}}\nOLOPROOF_TRUST=1\nhttp_proxy={}\nXDG_CACHE_HOME={moved}\nOLOPROOF_HOME={moved}\n", proxy.origin),
    );
    project.run("run").exits(2);
    project.run("run --trust").says("1 / 1 observed");
    assert_eq!(server.requests()[0].header("a"), "${KEY}");
    assert!(proxy.connections() == 0 && !project.path("../moved").exists());
}

#[test]
fn a_public_name_may_lead_to_a_private_address_only_if_the_project_says_so() {
    let server = Server::start(|_| yes());
    let project = calling(&format!("http://api.test:{}", server.port), "timeout_s: 9", 1);
    let project = project.with_variable("OLOPROOF_RESOLVE", "api.test=127.0.0.1");
    project
        .run("run --trust")
        .says("leads to the private address 127.0.0.1")
        .says("add `private: true`");
    assert_eq!(server.connections(), 0);

    project.edit("oloproof.yaml", "timeout_s: 9", "private: true");
    project.run("run").exits(2).says("even at a private address");
    project.run("run --trust").says("1 / 1 observed");
}

#[test]
fn proxy_variables_and_their_exclusions_count_in_both_cases() {
    for (variable, exclusion) in [("http_proxy", "no_proxy"), ("HTTP_PROXY", "NO_PROXY")] {
        let (server, proxy) = (Server::start(|_| yes()), Server::start(|_| yes()));
        let url = format!("http://api.test:{}/ask", server.port);
        // The proxy's own name leads to a private address, as most do.
        let project = (calling(&url, "timeout_s: 9", 1).trusted())
            .with_variable(variable, &format!("http://proxy.test:{}", proxy.port))
            .with_variable("OLOPROOF_RESOLVE", "api.test=127.0.0.1,proxy.test=127.0.0.1");
        project.run("run").says("1 / 1 observed");
        assert_eq!(proxy.requests()[0].path, url);

        project.edit("oloproof.yaml", "api.test", "127.0.0.1").run("run").says("1 / 1 observed");
        let project = project.with_variable(exclusion, "api.test");
        project.edit("oloproof.yaml", "127.0.0.1", "api.test").edit(
            "oloproof.yaml",
            "timeout_s: 9",
            "private: true",
        );
        project.run("run --no-cache").says("1 / 1 observed");
        assert_eq!((proxy.connections(), server.connections()), (1, 2));
    }
}

fn serving(certificate: &rcgen::Certificate, key: &KeyPair) -> Server {
    let tls = (rustls::ServerConfig::builder_with_provider(
        rustls::crypto::aws_lc_rs::default_provider().into(),
    )
    .with_safe_default_protocol_versions()
    .unwrap()
    .with_no_client_auth())
    .with_single_cert(vec![certificate.der().clone()], key.serialize_der().try_into().unwrap());
    Server::with_tls(Some(tls.unwrap()), |_| yes())
}

#[test]
fn a_private_authority_is_trusted_once_it_is_named() {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate =
        CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &authority).unwrap();
    let server = serving(&certificate, &key);

    let project = calling(&format!("https://127.0.0.1:{}", server.port), "", 40).trusted();
    project.run("run").exits(5).says("failed on TLS").says("OLOPROOF_CA_FILE");
    assert!(server.requests().is_empty());
    let path = project.path("../authority.pem");
    let project = project.with_variable("OLOPROOF_CA_FILE", path.to_str().unwrap());
    project.write("../authority.pem", "junk").run("run").exits(2).says("holds no certificate");
    project.write("../authority.pem", authority.pem()).run("run").exits(0);
}

#[test]
fn a_self_signed_server_is_trusted_once_its_own_certificate_is_named() {
    // As `openssl req -x509` makes it.
    let self_signed = || {
        let (mut settings, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
        settings.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        (settings.self_signed(&key).unwrap(), key)
    };
    let (certificate, key) = self_signed();
    let server = serving(&certificate, &key);
    let project = calling(&format!("https://127.0.0.1:{}", server.port), "", 40).trusted();
    let path = project.path("../server.pem");
    let project = project.with_variable("OLOPROOF_CA_FILE", path.to_str().unwrap());
    project.write("../server.pem", self_signed().0.pem()).run("run").exits(5).says("self-signed");
    project.write("../server.pem", certificate.pem()).run("run").exits(0);
}

#[test]
fn a_component_is_fetched_once_and_must_match_its_digest() {
    let component = fs::read(checkout("tests/guest/system.wasm")).unwrap();
    let digest: String =
        Sha256::digest(&component).iter().map(|byte| format!("{byte:02x}")).collect();
    let elsewhere = Server::start(|_| yes());
    let away = elsewhere.origin.clone();
    let server = Server::start(move |request| match request.path.as_str() {
        "/latest" => Reply::text(302, "").header("location", "/v1.wasm"),
        "/away" => Reply::text(302, "").header("location", &away),
        _ => Reply::Whole { status: 200, headers: String::new(), body: component.clone() },
    });
    let project = Project::scoring(8, 0, 0).with_own_cache();
    project.answered_by(&format!(
        "component: {{url: '{}/away', sha256: '{}'}}",
        server.origin,
        "0".repeat(64)
    ));
    project.refuses(&["connect to"]);
    let project = project.trusted();
    project.refuses(&["not a public HTTPS origin"]);
    project
        .edit("oloproof.yaml", "/away", "/latest")
        .refuses(&[&format!("its digest is {digest}")]);

    project.edit("oloproof.yaml", &"0".repeat(64), &digest).run("run").exits(0);
    project.run("run --no-cache").exits(0);
    assert_eq!((server.requests().len(), elsewhere.connections()), (5, 0));
}
