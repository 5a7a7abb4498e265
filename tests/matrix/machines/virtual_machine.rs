//! Debian's own kernel and systemd under QEMU, and so cgroup v2. Users log in over ssh.

use std::fs;
use std::process::Command;
use std::sync::{Arc, Mutex, Weak};

use super::account::Account;
use super::disk::Disk;
use super::private_host::PrivateHost;
use crate::support::servers::Server;
use crate::support::{Run, tool, wait_until};

/// The fixed addresses of QEMU's own network.
const NETWORK: &str = "[Match]\nType=ether\n[Network]\nAddress=10.0.2.15/24\nGateway=10.0.2.2\n";
const NAME_SERVER: &str = "nameserver 10.0.2.3\n";
/// Few places that run tests offer more. The local base needs a Haswell, whose string instructions are slow to emulate.
const EMULATION: &str = "-accel tcg,tb-size=1024 -cpu Haswell-noTSX,-erms";
/// Defences of the kernel that are no part of the sandbox, and cost an emulator dearly.
const FOR_SPEED: &str = "mitigations=off norandmaps nokaslr init_on_alloc=0";

pub struct VirtualMachine {
    qemu: Server,
    disk: Disk,
}

fn make_bootable(disk: &Disk) {
    tool(disk.folder(), "ssh-keygen -q -t ed25519 -N '' -f key");
    disk.write(
        "etc/ssh/keys",
        fs::read(disk.folder().join("key.pub")).unwrap(),
    );
    disk.write(
        "etc/ssh/sshd_config.d/keys.conf",
        "AuthorizedKeysFile /etc/ssh/keys\n",
    );
    disk.write("etc/systemd/network/only.network", NETWORK);
    disk.write("etc/resolv.conf", NAME_SERVER);
    disk.write("var/lib/systemd/linger/tester", "");
    disk.set_up("systemctl enable systemd-networkd");
    disk.set_up("systemctl mask docker-registry systemd-firstboot systemd-networkd-wait-online getty.target");
    tool(
        disk.folder(),
        "mke2fs -q -t ext4 -O ^has_journal -d root image 8G",
    );
    tool(disk.folder(), "sh -c 'cp root/boot/vmlinuz-* kernel'");
}

/// Making images takes minutes under emulation, so each engine gets the big ones beforehand.
fn disk_with_images() -> Disk {
    let host = PrivateHost::start();
    host.start_docker();
    host.account("tester", "docker").run_main_job("docker");
    host.account("tester", "podman").run_main_job("podman");
    host.stop()
}

impl VirtualMachine {
    /// One for all the tests that are running.
    pub fn shared() -> Arc<Self> {
        static RUNNING: Mutex<Weak<VirtualMachine>> = Mutex::new(Weak::new());
        let mut running = RUNNING.lock().unwrap();
        let machine = running.upgrade().unwrap_or_else(|| Arc::new(Self::start()));
        *running = Arc::downgrade(&machine);
        machine
    }

    fn start() -> Self {
        let disk = disk_with_images();
        make_bootable(&disk);
        let qemu = Server::start(|port| {
            let arguments = format!(
                "-nodefaults -display none -no-reboot -serial file:console {EMULATION} -smp 2 -m 4G \
                 -kernel kernel -append 'root=/dev/nvme0n1 rw console=ttyS0 quiet panic=-1 {FOR_SPEED}' \
                 -drive file=image,format=raw,if=none,id=disk,cache=unsafe -device nvme,serial=1,drive=disk \
                 -device virtio-rng-pci -nic user,model=virtio-net-pci,ipv6=off,hostfwd=tcp:127.0.0.1:{port}-:22"
            );
            let mut qemu = Command::new("qemu-system-x86_64");
            qemu.args(shlex::split(&arguments).unwrap())
                .current_dir(disk.folder());
            qemu
        });
        let machine = Self { qemu, disk };
        wait_until("the virtual machine has started", || {
            machine.shell("root", "docker info").ran().code == 0
        });
        machine
    }

    fn shell(&self, user: &str, script: &str) -> Command {
        let options = format!(
            "-F /dev/null -i key -p {} -o BatchMode=yes -o ConnectTimeout=20 -o StrictHostKeyChecking=accept-new \
             -o UserKnownHostsFile=known -o LogLevel=error {user}@127.0.0.1",
            self.qemu.port
        );
        let mut ssh = Command::new("ssh");
        ssh.args(options.split_whitespace())
            .arg(script)
            .current_dir(self.disk.folder());
        ssh
    }

    /// An ordinary user's.
    pub fn account(&self, launcher: &str, engine: &'static str) -> Account<'_> {
        Account::new(
            Box::new(|script| self.shell("tester", script)),
            launcher,
            engine,
        )
    }
}
