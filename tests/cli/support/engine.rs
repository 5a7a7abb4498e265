//! Runs one test on each engine, and on the native one as an ordinary user too.

use std::{
    cell::Cell,
    fs,
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

/// No account has it, and it is not the sandbox's.
const ORDINARY_USER: u32 = 64_321;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    Docker,
    Native,
    /// With no cgroups. Where the tests do not run as root, this is whoever runs them.
    NativeAsUser,
}

/// The files whose tests are of Docker's own ways, or of what each engine has to do in its own
/// way. The others take the faster engine.
const DOCKER_FILES: [&str; 9] = [
    "bases",
    "engines",
    "evidence",
    "faults",
    "machine",
    "packaging",
    "real",
    "sandbox",
    "locking",
];

thread_local!(static CURRENT: Cell<Engine> = Cell::new(usual_engine()));

fn usual_engine() -> Engine {
    let test = std::thread::current();
    let file = test.name().and_then(|name| name.split("::").next());
    match DOCKER_FILES.contains(&file.unwrap_or_default()) {
        true => Engine::Docker,
        false => Engine::Native,
    }
}

/// A home that the ordinary user can reach, with a copy of the binary.
static USERS_HOME: LazyLock<PathBuf> = LazyLock::new(|| {
    let home = std::env::temp_dir().join("probe-test-ordinary-user");
    fs::create_dir_all(&home).unwrap();
    chown(&home, Some(ORDINARY_USER), Some(ORDINARY_USER)).unwrap();
    // By another process, so that none of our children can hold the copy open for writing.
    let mut copy = Command::new("install");
    copy.arg(env!("CARGO_BIN_EXE_probe"))
        .arg(home.join("probe"));
    assert!(copy.status().unwrap().success());
    home
});

/// The matrix runs these tests on other machines, and says there where things are.
fn given_or(variable: &str, usual: &str) -> PathBuf {
    std::env::var_os(variable).map_or(usual.into(), PathBuf::from)
}

impl Engine {
    /// That of this test's worlds.
    pub fn current() -> Self {
        CURRENT.get()
    }

    pub fn choose(self) {
        CURRENT.set(self);
    }

    pub fn changes_user(self) -> bool {
        self == Self::NativeAsUser && rustix::process::geteuid().is_root()
    }

    pub fn binary(self) -> PathBuf {
        match self.changes_user() {
            true => USERS_HOME.join("probe"),
            false => given_or("PROBE_TEST_BINARY", env!("CARGO_BIN_EXE_probe")),
        }
    }

    pub fn cache(self) -> PathBuf {
        match self.changes_user() {
            true => USERS_HOME.join("cache"),
            false => given_or(
                "PROBE_TEST_CACHE",
                concat!(env!("CARGO_TARGET_TMPDIR"), "/cache"),
            ),
        }
    }

    /// Makes `command` use this engine, in `folder`.
    pub fn apply(self, command: &mut Command, folder: &Path) {
        command.env("PROBE_CACHE", self.cache());
        command.env(
            "PROBE_ENGINE",
            if self == Self::Docker {
                "auto"
            } else {
                "native"
            },
        );
        if self.changes_user() {
            chown(folder, Some(ORDINARY_USER), Some(ORDINARY_USER)).unwrap();
            command
                .uid(ORDINARY_USER)
                .gid(ORDINARY_USER)
                .env("HOME", &*USERS_HOME);
            command.env("PATH", "/usr/local/bin:/usr/bin:/bin");
        }
    }
}

/// Runs these tests of the file on the native engine too, as root and as an ordinary user.
#[macro_export]
macro_rules! also_on_native {
    ($($test:ident),+ $(,)?) => {
        $crate::also_on_native!(native as Native: $($test),+);
        $crate::also_on_native!(native_as_user as NativeAsUser: $($test),+);
    };
    ($module:ident as $engine:ident: $($test:ident),+) => {
        mod $module {
            $(#[test]
            fn $test() {
                $crate::support::Engine::$engine.choose();
                super::$test();
            })+
        }
    };
}
