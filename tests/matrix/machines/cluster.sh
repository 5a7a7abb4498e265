#!/bin/sh
# Starts Kubernetes on one node, inside a private host. Its settings are in /cluster, and $1 is its address.
set -eu
cd /cluster
address=$1
start() { setsid --fork "$@" >"/var/log/$1.log" 2>&1; }

ip link set lo up
# With no hardware address of its own it would borrow a pod's, and be lost to the others when that pod ends.
ip link add pods address 02:00:00:00:00:01 type bridge
ip address add "$address/24" dev pods
ip link set pods up

start containerd --config containerd.toml
start etcd --data-dir /run/etcd
start kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir /cluster/served \
  --bind-address 127.0.0.1 --advertise-address "$address" --service-cluster-ip-range 192.168.78.0/24 \
  --token-auth-file tokens.csv --authorization-mode RBAC --allow-privileged \
  --feature-gates MutatingAdmissionPolicy=true --runtime-config admissionregistration.k8s.io/v1beta1=true \
  --service-account-issuer test --service-account-key-file accounts.pem --service-account-signing-key-file accounts.pem

# The project's own Dockerfile, on Debian in place of the official Python image.
base=$(buildah from scratch)
buildah add --quiet "$base" /given/base
buildah config --env PATH=/usr/local/bin:/usr/bin "$base"
buildah commit --quiet "$base" base
buildah build --quiet --pull=never --build-arg BASE=localhost/base --tag worker:test /given/image
# Any image that sleeps can hold a pod's namespaces.
sleeper=$(buildah from localhost/base)
buildah config --entrypoint '["/bin/sleep", "infinity"]' --cmd '' "$sleeper"
buildah commit --quiet "$sleeper" sleeper:test
for image in worker sleeper; do
  buildah push --quiet "localhost/$image:test" "docker-archive:/tmp/$image.tar:localhost/$image:test"
  ctr --namespace k8s.io images import "/tmp/$image.tar"
done

for _ in $(seq 600); do kubectl --kubeconfig admin.json get --raw /readyz && break || sleep 0.3; done
start kube-controller-manager --kubeconfig admin.json --leader-elect=false --secure-port 0 \
  --service-account-private-key-file accounts.pem --root-ca-file served/apiserver.crt
start kube-scheduler --kubeconfig admin.json --leader-elect=false --secure-port 0

# The kubelet insists on these values of the whole kernel. It is shown files that have them, and is told to write none.
cat >start-kubelet <<'END'
mount --make-rprivate /proc
while read -r setting value; do
  copy=$(mktemp)
  echo "$value" >"$copy"
  mount --bind "$copy" "/proc/sys/$setting"
done <<WANTED
kernel/keys/root_maxbytes 25000000
kernel/keys/root_maxkeys 1000000
kernel/panic 10
kernel/panic_on_oops 1
vm/overcommit_memory 1
vm/panic_on_oom 0
WANTED
exec kubelet --config kubelet.json --kubeconfig admin.json --hostname-override localhost --node-ip "$1"
END
start unshare --mount --propagation unchanged sh -e start-kubelet "$address"
