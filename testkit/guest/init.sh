#!/bin/sh
# The guest's first process: a Node with no CNI and no resolver. Every log goes to the console.
export PATH=/usr/local/bin:/usr/sbin:/usr/bin
# shellcheck source=/dev/null
. /data/addresses.env

mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount --make-rshared /
modprobe -a virtio_net overlay nf_conntrack
hostname "$NODE_NAME"
ip link set lo up
ip link set eth0 up
ip address add "$NODE_IP/16" dev eth0
ip route add default via "$GATEWAY_IP"
echo 1 >/proc/sys/net/ipv4/ip_forward

# As a service manager would. kube-proxy exits when its Node's addresses change.
supervise() {
  while :; do
    "$@" 2>&1 | sed -u "s/^/$1: /"
    sleep 1
  done &
}

supervise containerd --config=/data/containerd.toml
until [ -S /run/containerd/containerd.sock ]; do sleep 1; done
# Without --node-ip, the Node has no address at all until Lotse gives it one.
supervise kubelet --cloud-provider=external --config=/data/kubelet.yaml --kubeconfig=/data/kubelet.kubeconfig
supervise kube-proxy --kubeconfig=/data/kube-proxy.kubeconfig --cluster-cidr="$CLUSTER_CIDR" --conntrack-max-per-core=0

while sleep 2; do
  for log in /var/log/pods/*/*/*.log; do
    mark=/run/followed$(echo "$log" | tr / _)
    if [ -f "$log" ] && [ ! -e "$mark" ]; then
      : >"$mark"
      tail -n +1 -f "$log" | sed -u "s/^/$(echo "$log" | cut -d_ -f2): /" &
    fi
  done
done
