//! A relay on loopback in front of the engine, which can watch, alter and cut requests.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    os::unix::net::UnixStream,
    sync::{Arc, Mutex, Weak},
};

use super::process::docker;

type Meddle = dyn Fn(&mut Vec<u8>) -> Act + Send + Sync;

#[derive(PartialEq)]
pub enum Act {
    Pass,
    /// Drops the connection before the engine hears this.
    Cut,
    /// Drops the connection once the engine has answered with this many bytes.
    CutAfter(usize),
}

pub struct Relay {
    pub port: u16,
    /// The first line of each request.
    pub requests: Arc<Mutex<Vec<String>>>,
    clients: Arc<Mutex<Vec<Weak<TcpStream>>>>,
}

pub fn engine_socket() -> String {
    let host = docker("context inspect --format {{.Endpoints.docker.Host}}");
    host.strip_prefix("unix://")
        .expect("the tests need Docker on a unix socket")
        .to_owned()
}

pub fn holds(bytes: &[u8], text: &str) -> bool {
    memchr::memmem::find(bytes, text.as_bytes()).is_some()
}

impl Relay {
    pub fn start(meddle: impl Fn(&mut Vec<u8>) -> Act + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self {
            port: listener.local_addr().unwrap().port(),
            requests: Arc::default(),
            clients: Arc::default(),
        };
        let clients = relay.clients.clone();
        let (socket, meddle, requests) =
            (engine_socket(), Arc::new(meddle), relay.requests.clone());
        std::thread::spawn(move || {
            for client in listener.incoming().flatten().map(Arc::new) {
                clients.lock().unwrap().push(Arc::downgrade(&client));
                let (engine, meddle, requests) = (
                    UnixStream::connect(&socket).unwrap(),
                    meddle.clone(),
                    requests.clone(),
                );
                std::thread::spawn(move || pass(&client, &engine, &*meddle, &requests));
            }
        });
        relay
    }

    /// Makes the engine ignore these settings of each container.
    pub fn dropping(settings: &'static [&'static str]) -> Self {
        Self::start(move |bytes| {
            for setting in settings {
                if let Some(at) = memchr::memmem::find(bytes, format!("\"{setting}\":").as_bytes())
                {
                    bytes[at + 1] = b'_';
                }
            }
            Act::Pass
        })
    }

    #[allow(dead_code, reason = "only the soak does this")]
    pub fn drop_connections(&self) {
        for client in self.clients.lock().unwrap().drain(..) {
            if let Some(client) = client.upgrade() {
                let _ = client.shutdown(Shutdown::Both);
            }
        }
    }

    pub fn host(&self) -> String {
        format!("tcp://127.0.0.1:{}", self.port)
    }

    pub fn saw(&self, text: &str) -> usize {
        self.requests
            .lock()
            .unwrap()
            .iter()
            .filter(|line| line.contains(text))
            .count()
    }
}

fn pass(
    mut client: &TcpStream,
    mut engine: &UnixStream,
    meddle: &Meddle,
    requests: &Mutex<Vec<String>>,
) {
    let allowance = Mutex::new(usize::MAX);
    let hang_up = move || {
        drop((
            client.shutdown(Shutdown::Both),
            engine.shutdown(Shutdown::Both),
        ))
    };
    std::thread::scope(|scope| {
        let allowance = &allowance;
        scope.spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = engine.read(&mut buffer) {
                let allowed = length.min(*allowance.lock().unwrap());
                *allowance.lock().unwrap() -= allowed;
                if client.write_all(&buffer[..allowed]).is_err() || allowed < length {
                    break;
                }
            }
            hang_up();
        });
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = client.read(&mut buffer) {
            let mut bytes = buffer[..length].to_vec();
            if ["GET /", "POST /", "DELETE /"]
                .iter()
                .any(|method| bytes.starts_with(method.as_bytes()))
            {
                requests.lock().unwrap().push(
                    String::from_utf8_lossy(&bytes)
                        .lines()
                        .next()
                        .unwrap()
                        .to_owned(),
                );
            }
            match meddle(&mut bytes) {
                Act::Cut => return hang_up(),
                Act::CutAfter(bytes) => *allowance.lock().unwrap() = bytes,
                Act::Pass => {}
            }
            if engine.write_all(&bytes).is_err() {
                break;
            }
        }
        let _ = engine.shutdown(Shutdown::Write);
    });
}
