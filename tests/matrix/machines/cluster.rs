//! A real Kubernetes cluster of one node, with the worker image, in a network of its own.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, Weak};

use rustix::process::{Resource, getrlimit};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::debian::{debian, trixie};
use super::namespaces::{Namespaces, Network};
use super::tunnel;
use crate::support::index::Index;
use crate::support::{ROOT, Ran, Run, World, sha256, tool, wait_until};

/// The node's, which its pods can reach.
const ADDRESS: &str = "192.168.77.1";
const KUBERNETES: &str = "kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd";
/// From Debian's unstable suite, since pods with user namespaces need containerd 2.
const NODE_PACKAGES: [&str; 8] = [
    "buildah",
    "containerd",
    "containernetworking-plugins",
    "iproute2",
    "mount",
    "netavark",
    "openssl",
    "runc",
];

/// Its parts have to be dropped in this order.
pub struct Cluster {
    node: Namespaces,
    folder: TempDir,
    proxy: String,
}

/// A namespace, and a user who has only the manual's Role there.
pub struct Tenant {
    pub world: World,
    pub namespace: String,
    cluster: Arc<Cluster>,
}

/// Kept for later runs.
fn kubernetes_programs() -> PathBuf {
    let prefix = Path::new(env!("CARGO_TARGET_TMPDIR"))
        .join(format!("kubernetes-{}", &sha256(KUBERNETES)[..12]));
    if !prefix.join("installed").exists() {
        tool(
            ROOT,
            &format!(
                "python3 tools/install_from_conda.py '{}' {KUBERNETES}",
                prefix.display()
            ),
        );
        fs::write(prefix.join("installed"), "").unwrap();
    }
    prefix.join("bin")
}

fn kubeconfig(authority: &Path, token: &str, namespace: &str) -> String {
    let server = json!({"server": "https://127.0.0.1:6443", "certificate-authority": authority});
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
        "current-context": "test",
    });
    config.to_string()
}

fn node_settings() -> [(&'static str, String); 6] {
    let containerd = "version = 3\n\
        [plugins.'io.containerd.cri.v1.images'.pinned_images]\n\
        sandbox = 'localhost/sleeper:test'\n\
        [plugins.'io.containerd.cri.v1.runtime']\n\
        restrict_oom_score_adj = true\n\
        disable_apparmor = true\n\
        cni = { bin_dirs = ['/usr/lib/cni'], conf_dir = '/cluster/cni' }\n";
    let addresses = json!({"type": "host-local", "subnet": "192.168.77.0/24", "gateway": ADDRESS});
    let network = json!({
        "cniVersion": "1.0.0",
        "name": "pods",
        "plugins": [{"type": "bridge", "bridge": "pods", "ipam": addresses}],
    });
    let kubelet = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        // It asks for no login, and only the node's loopback reaches it.
        "address": "127.0.0.1",
        "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
        "authorization": {"mode": "AlwaysAllow"},
        "protectKernelDefaults": true,
        "failCgroupV1": false,
        "failSwapOn": false,
        "makeIPTablesUtilChains": false,
        "resolvConf": "",
        // Root may lack the right to raise these, as in a container.
        "oomScoreAdj": 0,
        "maxOpenFiles": getrlimit(Resource::Nofile).maximum,
        // How full this machine's disk is has nothing to do with the tests.
        "evictionHard": {"nodefs.available": "0%"},
        "imageGCHighThresholdPercent": 100,
    });
    let authority = Path::new("/cluster/served/apiserver.crt");
    [
        ("cluster/containerd.toml", containerd.into()),
        ("cluster/cni/pods.conflist", network.to_string()),
        ("cluster/kubelet.json", kubelet.to_string()),
        (
            "cluster/tokens.csv",
            "admin,admin,1,system:masters\ntenant,tenant,2\n".into(),
        ),
        (
            "cluster/admin.json",
            kubeconfig(authority, "admin", "default"),
        ),
        ("etc/hosts", "127.0.0.1 localhost\n".into()),
    ]
}

fn make_root(folder: &Path) -> PathBuf {
    let root = folder.join("root");
    let copy = |how: &str, from: &Path, to: &str| {
        tool(
            folder,
            &format!("cp {how} --no-target-directory '{}' {to}", from.display()),
        );
    };
    copy("--archive", &debian("sid", &NODE_PACKAGES), "root");
    for made in ["given/image", "cluster/cni"] {
        fs::create_dir_all(root.join(made)).unwrap();
    }
    copy(
        "--archive --link",
        &kubernetes_programs(),
        "root/usr/local/bin",
    );
    copy(
        "--archive --link",
        &trixie(&["ca-certificates", "python3"]),
        "root/given/base",
    );
    copy(
        "",
        Path::new(env!("CARGO_BIN_EXE_probe")),
        "root/given/image/probe",
    );
    copy("", &which::which("uv").unwrap(), "root/given/image/uv");
    copy(
        "",
        &Path::new(ROOT).join("worker/Dockerfile"),
        "root/given/image/Dockerfile",
    );
    for (path, content) in node_settings() {
        fs::write(root.join(path), content).unwrap();
    }
    tool(&root, "chroot . openssl genrsa -out cluster/accounts.pem");
    root
}

/// The Role as the manual prints it.
fn role_in_manual() -> String {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/kubernetes.md")).unwrap();
    let mut blocks = page
        .split("```yaml\n")
        .filter_map(|rest| rest.split("```").next());
    blocks
        .find(|block| block.contains("kind: Role\n"))
        .unwrap()
        .into()
}

impl Cluster {
    /// Tests that overlap share one.
    pub fn get() -> Arc<Self> {
        static RUNNING: Mutex<Weak<Cluster>> = Mutex::new(Weak::new());
        let mut running = RUNNING.lock().unwrap_or_else(|failed| failed.into_inner());
        let cluster = running.upgrade().unwrap_or_else(|| Arc::new(Self::start()));
        *running = Arc::downgrade(&cluster);
        cluster
    }

    fn start() -> Self {
        let folder = TempDir::with_prefix_in("cluster-", env!("CARGO_TARGET_TMPDIR")).unwrap();
        let mut cluster = Self {
            node: Namespaces::start(&make_root(folder.path()), Network::Own),
            folder,
            proxy: String::new(),
        };
        let mut starting = cluster.node.shell("root", include_str!("cluster.sh"));
        starting.args(["sh", ADDRESS]).ran().exits(0);
        wait_until("the node takes pods", || {
            let node = cluster.kubectl("get node localhost --output json");
            node.code == 0 && node.json()["spec"]["taints"].is_null()
        });
        let listener = cluster.in_its_network(|| TcpListener::bind((ADDRESS, 0)).unwrap());
        cluster.proxy = format!("http://{}", listener.local_addr().unwrap());
        tunnel::serve(listener);
        cluster
    }

    fn in_its_network<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let network = File::open(self.node.network()).unwrap();
        let joined = || {
            rustix::thread::move_into_link_name_space(network.as_fd(), None).unwrap();
            work()
        };
        std::thread::scope(|scope| scope.spawn(joined).join().unwrap())
    }

    /// As the administrator.
    fn kubectl(&self, arguments: &str) -> Ran {
        let line = format!("kubectl --kubeconfig /cluster/admin.json {arguments}");
        self.node.shell("root", &line).ran()
    }

    /// Its world has releases of `tiny` in these states, on an index that pods reach.
    pub fn tenant(self: &Arc<Self>, history: &str) -> Tenant {
        let mut world = World::with(history);
        let index = self.in_its_network(|| Index::start_at(ADDRESS));
        index.state().files = world.index.state().files.clone();
        world.index = index;
        let namespace = format!("tenant-{:x}", fastrand::u32(..));
        let authority = self.folder.path().join("root/cluster/served/apiserver.crt");
        world.write("kubeconfig", kubeconfig(&authority, "tenant", &namespace));
        self.kubectl(&format!("create namespace {namespace}"))
            .exits(0);
        let tenant = Tenant {
            world,
            namespace,
            cluster: self.clone(),
        };
        tenant.admin(&format!(
            "apply --filename - <<'END'\n{}END",
            role_in_manual()
        ));
        tenant.admin("create rolebinding sweep --role probe-sweep --user tenant");
        tenant.admin("wait --for create serviceaccount/default");
        tenant
    }
}

impl Tenant {
    /// kubectl in its namespace, as the administrator.
    #[track_caller]
    pub fn admin(&self, arguments: &str) -> Ran {
        self.try_as_admin(arguments).exits(0)
    }

    pub fn try_as_admin(&self, arguments: &str) -> Ran {
        self.cluster
            .kubectl(&format!("--namespace {} {arguments}", self.namespace))
    }

    /// Has the cluster put this in place of a part of each pod's security context, as policies do.
    pub fn override_security(&self, path: &str, value: &str) {
        let name = &self.namespace;
        let of_kind = |kind: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1beta1", "kind": kind, "metadata": {"name": name}, "spec": spec});
        let patch = format!(
            "[JSONPatch{{op: 'replace', path: '/spec/containers/0/securityContext/{path}', value: '{value}'}}]"
        );
        let pods = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
        let own = json!({"matchLabels": {"kubernetes.io/metadata.name": name}});
        let policy = json!({
            "matchConstraints": {"resourceRules": [pods], "namespaceSelector": own},
            "reinvocationPolicy": "Never",
            "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": patch}}],
        });
        let policy = of_kind("MutatingAdmissionPolicy", policy);
        let binding = of_kind(
            "MutatingAdmissionPolicyBinding",
            json!({"policyName": name}),
        );
        self.admin(&format!(
            "create --filename - <<'END'\n{policy}\n{binding}\nEND"
        ));
        // A pod with no security context is refused once the patch is applied to it.
        wait_until("the policy is in force", || {
            self.try_as_admin("run bare --image any --dry-run=server")
                .code
                != 0
        });
    }

    pub fn objects(&self, kinds: &str) -> Vec<Value> {
        let list = self.admin(&format!("get {kinds} --output json")).json();
        list["items"].as_array().unwrap().clone()
    }

    /// `probe` on a machine in the cluster's network.
    pub fn command(&self, arguments: &str) -> Command {
        let (network, probe) = (self.cluster.node.network(), env!("CARGO_BIN_EXE_probe"));
        let mut command = self
            .world
            .command_of("nsenter", &format!("--net={network} '{probe}' {arguments}"));
        command
            .env("KUBECONFIG", self.world.path("kubeconfig"))
            .env("HTTPS_PROXY", &self.cluster.proxy)
            .env("NO_PROXY", "127.0.0.1");
        command
    }

    /// A sweep on the cluster, from a machine whose own engine would fail.
    pub fn sweep(&self, arguments: &str) -> Command {
        let image = if arguments.contains("--worker-image") {
            ""
        } else {
            "--worker-image localhost/worker:test"
        };
        let mut command = self.command(&format!(
            "sweep {arguments} --on kubernetes {image} --engine docker"
        ));
        command.env("DOCKER_HOST", "unix:///nonexistent");
        command
    }
}
