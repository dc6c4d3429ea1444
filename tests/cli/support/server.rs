//! A scripted HTTP server on a loopback port.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
    pub at: Instant,
    /// How many came before it with the same path and body.
    pub repeats: usize,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

pub enum Reply {
    Whole {
        status: u16,
        headers: String,
        body: Vec<u8>,
    },
    /// Closes the connection without a word.
    Drop,
    /// A body that never ends: pieces of this size, with this pause between them.
    Endless(usize, Duration),
}

impl Reply {
    pub fn text(status: u16, body: &str) -> Self {
        Self::Whole { status, headers: String::new(), body: body.into() }
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::text(status, &body.to_string())
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        if let Self::Whole { headers, .. } = &mut self {
            *headers += &format!("{name}: {value}\r\n");
        }
        self
    }
}

/// What OpenAI answers, at 10 tokens in and 5 out.
pub fn completion(text: &str) -> Reply {
    finished(text, "stop")
}

pub fn finished(text: &str, reason: &str) -> Reply {
    let choice = json!({"message": {"content": text}, "finish_reason": reason});
    Reply::json(
        200,
        json!({"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 5}}),
    )
}

/// A stream of events with this data.
pub fn events(data: &[Value]) -> Reply {
    let named = |event: &Value| {
        event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default()
    };
    let body: String =
        data.iter().map(|event| format!("{}data: {event}\n\n", named(event))).collect();
    Reply::text(200, &body).header("content-type", "text/event-stream")
}

/// Sends the request's key back in a header.
pub fn echo(request: &Request, reply: Reply) -> Reply {
    reply.header("x-echo", request.header("authorization"))
}

/// The right answer to a case of `passing`.
pub fn yes() -> Reply {
    Reply::json(200, json!({"label": "yes"}))
}

pub struct Server {
    pub origin: String,
    pub port: u16,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    requests: Mutex<Vec<Request>>,
    connections: AtomicUsize,
    answering: AtomicUsize,
    peak: AtomicUsize,
}

impl Server {
    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::with_tls(None, answer)
    }

    pub fn with_tls(
        tls: Option<rustls::ServerConfig>,
        answer: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let (state, answer, tls) = (Arc::<State>::default(), Arc::new(answer), tls.map(Arc::new));
        let shared = state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                shared.connections.fetch_add(1, SeqCst);
                let (state, answer, tls) = (shared.clone(), answer.clone(), tls.clone());
                thread::spawn(move || {
                    match tls.map(|tls| rustls::ServerConnection::new(tls).unwrap()) {
                        Some(tls) => serve(rustls::StreamOwned::new(tls, stream), &state, &*answer),
                        None => serve(stream, &state, &*answer),
                    }
                });
            }
        });
        Self { origin: format!("http://127.0.0.1:{port}"), port, state }
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.requests.lock().unwrap().clone()
    }

    pub fn connections(&self) -> usize {
        self.state.connections.load(SeqCst)
    }

    /// The most requests that it was making up its answer to at once.
    pub fn peak(&self) -> usize {
        self.state.peak.load(SeqCst)
    }
}

fn serve(
    stream: impl Read + Write,
    state: &State,
    answer: &dyn Fn(&Request) -> Reply,
) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let mut request = read(&mut reader)?;
    {
        let mut requests = state.requests.lock().unwrap();
        let is_alike =
            |earlier: &&Request| (&earlier.path, &earlier.body) == (&request.path, &request.body);
        request.repeats = requests.iter().filter(is_alike).count();
        requests.push(request.clone());
    }
    state.peak.fetch_max(state.answering.fetch_add(1, SeqCst) + 1, SeqCst);
    let reply = answer(&request);
    state.answering.fetch_sub(1, SeqCst);

    let stream = reader.get_mut();
    match reply {
        Reply::Drop => Ok(()),
        Reply::Whole { status, headers, body } => {
            let head = format!(
                "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n{headers}\r\n",
                body.len()
            );
            stream.write_all(&[head.as_bytes(), &body].concat())?;
            stream.flush()
        }
        Reply::Endless(size, pause) => {
            stream.write_all(b"HTTP/1.1 200 X\r\nconnection: close\r\n\r\n")?;
            loop {
                stream.write_all(&vec![b' '; size])?;
                thread::sleep(pause);
            }
        }
    }
}

fn read(reader: &mut impl BufRead) -> io::Result<Request> {
    let lines = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head: Vec<String> = lines.collect();
    let mut words = head.first().ok_or(io::ErrorKind::UnexpectedEof)?.split(' ').map(String::from);
    let headers: BTreeMap<String, String> =
        (head[1..].iter().filter_map(|line| line.split_once(':')))
            .map(|(name, value)| (name.to_lowercase(), value.trim().into()))
            .collect();
    let length = headers.get("content-length").map_or(0, |length| length.parse().unwrap());
    Ok(Request {
        method: words.next().unwrap(),
        path: words.next().unwrap(),
        body: io::read_to_string(reader.take(length))?,
        at: Instant::now(),
        repeats: 0,
        headers,
    })
}
