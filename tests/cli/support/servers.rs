//! Real servers on loopback, each stopped when it is dropped.

use std::{
    net::{TcpListener, TcpStream},
    process::{Child, Command, Stdio},
};

use super::{
    process::{tool, wait_until},
    records::ROOT,
    world::World,
};

pub struct Server {
    process: Child,
    pub port: u16,
}

/// A loopback port on which nothing listens.
pub fn closed_port() -> u16 {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}

impl Server {
    pub fn start(command: impl FnOnce(u16) -> Command) -> Self {
        let port = closed_port();
        let server = Self {
            process: command(port)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
            port,
        };
        wait_until("the server listens", || {
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        server
    }

    /// TLS in front of a loopback port, with a new CA in `tls/ca.pem`. `tls/` is also a Docker
    /// certificate folder.
    pub fn tls(world: &World, behind: u16, clients: &str) -> Self {
        world.write(
            "tls/extensions",
            "subjectAltName=IP:127.0.0.1\nbasicConstraints=CA:FALSE\n",
        );
        let openssl = |arguments: &str| tool(world.path("tls"), &format!("openssl {arguments}"));
        let new_key = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes";
        openssl(&format!(
            "req -x509 {new_key} -keyout ca.key -out ca.pem -subj /CN=authority"
        ));
        openssl(&format!(
            "req {new_key} -keyout key.pem -out request -subj /CN=loopback"
        ));
        openssl(
            "x509 -req -in request -CA ca.pem -CAkey ca.key -set_serial 2 -extfile extensions \
             -out cert.pem",
        );
        Self::start(|port| {
            world.command_of(
                "python3",
                &format!("{ROOT}/tests/cli/support/tls_front.py {port} {behind} {clients}"),
            )
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
