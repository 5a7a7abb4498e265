//! Servers that run beside a probe, inside its sandbox.

use serde::{Deserialize, Serialize};

use crate::model::json_name::parse_json_name;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a service is \"redis\", \"postgresql\", or { command = \"...\", port = 9000 }"
)]
pub enum Service {
    Named(Named),
    /// Run by `sh`, and ready once the port takes connections.
    Own {
        command: String,
        port: u16,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Named {
    Redis,
    #[serde(alias = "postgres")]
    Postgresql,
}

/// How the sandbox starts one.
#[derive(Serialize)]
pub struct Start {
    name: String,
    command: String,
    pub port: u16,
    /// A command that succeeds once it is ready, where an open port does not say so.
    check: &'static str,
}

const START_REDIS: &str = "exec redis-server --bind 127.0.0.1 --save '' --dir /tmp/.services";
/// With small log files and no syncing, since its data is in memory and lasts for one run.
const START_POSTGRESQL: &str = "export PGDATA=/tmp/.services/postgresql; \
    initdb --username=postgres --auth=trust --encoding=UTF8 --no-locale --no-sync --wal-segsize=1 && \
    exec postgres -p 5432 -k /tmp -F -c listen_addresses=localhost -c shared_buffers=16MB -c timezone=UTC";

/// A name, or `PORT:COMMAND`.
pub fn parse_service(text: &str) -> Result<Service, String> {
    let own = text.split_once(':').and_then(|(port, command)| {
        Some(Service::Own {
            command: command.trim().into(),
            port: port.parse().ok()?,
        })
    });
    own.or_else(|| parse_json_name(text).ok().map(Service::Named))
        .ok_or("write redis, postgresql, or PORT:COMMAND".into())
}

impl Service {
    /// The system package that has it.
    pub fn package(&self) -> Option<&'static str> {
        match self {
            Self::Named(Named::Redis) => Some("redis-server"),
            Self::Named(Named::Postgresql) => Some("postgresql"),
            Self::Own { .. } => None,
        }
    }

    /// As `--service` takes it.
    pub fn flag_value(&self) -> String {
        match self {
            Self::Named(_) => self.start().name,
            Self::Own { command, port } => format!("{port}:{command}"),
        }
    }

    pub fn start(&self) -> Start {
        let (name, command, port, check) = match self {
            Self::Named(Named::Redis) => ("redis", START_REDIS, 6379, ""),
            Self::Named(Named::Postgresql) => (
                "postgresql",
                START_POSTGRESQL,
                5432,
                "pg_isready -q -h localhost -p 5432 -U postgres",
            ),
            Self::Own { command, port } => (command.as_str(), command.as_str(), *port, ""),
        };
        Start {
            name: name.into(),
            command: command.into(),
            port,
            check,
        }
    }

    /// Those by which a client finds it with no arguments.
    pub fn variables(&self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Named(Named::Redis) => &[
                ("REDIS_URL", "redis://localhost:6379/0"),
                ("REDIS_HOST", "localhost"),
                ("REDIS_PORT", "6379"),
            ],
            Self::Named(Named::Postgresql) => &[
                (
                    "DATABASE_URL",
                    "postgresql://postgres@localhost:5432/postgres",
                ),
                ("PGDATABASE", "postgres"),
                ("PGHOST", "localhost"),
                ("PGPORT", "5432"),
                ("PGUSER", "postgres"),
            ],
            Self::Own { .. } => &[],
        }
    }
}
