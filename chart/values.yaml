# The values of hcloud-cloud-controller-manager's chart (HCCM) keep their names here. They keep their meaning too, with
# one exception: see `args`.
# There is no schema, because installers pass values that neither chart has.

image:
  # Name your build here. The bare name `lotse` is never pulled, as anybody might own it on a public registry:
  # it stands for an image that you have imported on the Nodes.
  repository: lotse
  tag: '{{ $.Chart.AppVersion }}'
  # Such as sha256:0123..., in place of the tag.
  digest: ''
  pullPolicy: ''
  pullSecrets: []

# `observe` installs a Lotse that only reads, to run beside HCCM or another Lotse. Its objects' names end in -observe.
mode: ''
# An observer listens on these, whatever `env` says, because the same values may serve the controller beside it.
observePorts:
  metrics: 8243
  temporal: 7243
  temporalUI: 8244

# Deployment or DaemonSet. One pod works, and the others wait for its Lease.
kind: Deployment
replicaCount: 1
# By default an old pod goes before its successor comes, so that they never need the same host port.
strategy: {}

# Flags. An empty string gives a bare flag, and null drops one. An unquoted false or 0 is passed on as it is, whereas
# HCCM's chart turns it into a bare flag, which means true.
args: {}

# Variables, each a bare value or with `value` or `valueFrom`. They are rendered as templates, and null drops one.
env:
  HCLOUD_TOKEN:
    valueFrom:
      secretKeyRef:
        name: hcloud
        key: token
  ROBOT_USER:
    valueFrom:
      secretKeyRef:
        name: hcloud
        key: robot-user
        optional: true
  ROBOT_PASSWORD:
    valueFrom:
      secretKeyRef:
        name: hcloud
        key: robot-password
        optional: true

# Mounts each of those three as a file if it comes from a Secret and is not optional.
# Lotse then follows a change of the Secret without a restart.
reloadCredentials: true

networking:
  # Gives Nodes their private addresses, and routes the pods' range through the network.
  enabled: false
  clusterCIDR: 10.244.0.0/16
  network:
    valueFrom:
      secretKeyRef:
        name: hcloud
        key: network

# By default the same as networking.enabled.
hostNetwork: null

robot:
  enabled: false

# Frees the pods and volumes of a dead Node whose server is off.
fence:
  enabled: false
  # How long the Node must not have been Ready. By default 5m.
  after: ''

# Powers the running server of a dead Node off and on again.
repair:
  enabled: false
  # By default 10m.
  after: ''
  # The deadline of each wait in a repair. By default 10m.
  timeout: ''

# Where the embedded Temporal keeps its database, and so Lotse its history. By default that is an emptyDir, which needs
# no storage and goes with the pod. Set at most one.
persistence:
  # A directory on the Node, such as /var/lib/lotse.
  hostPath: ''
  # A PersistentVolumeClaim. Not for a new cluster: a CSI driver cannot start until Lotse has initialised its Node.
  existingClaim: ''

# Floating and failover IPs for Services.
addresses:
  # The only namespaces whose Services may use them, or "*". These may claim failover IPs, and Floating IPs that nobody
  # uses. Without it, a Service gets only a new Floating IP, or one with the Hetzner label lotse/allow=<its namespace>.
  namespaces: []
  # For lotse/address-follows: the announcer's namespace, in which Lotse may then read its choice.
  metallbNamespace: ''
  ciliumNamespace: ''

# Keeps the cluster-autoscaler's Secret hcloud-autoscaler-config current.
autoscaler:
  enabled: false
  # The namespace of all that is named here.
  namespace: kube-system
  # The ConfigMap with the node groups. Required.
  configMap: ''
  # The Secrets with their boot scripts. Lotse may read no others.
  bootScriptSecrets: []
  # The autoscaler's Deployment, if Lotse is to keep its --nodes flags and roll it.
  deployment: ''
  # The autoscaler's version, for warnings about fields that it would ignore.
  version: ''

# Creates, replaces and rebuilds servers, so that they match the node groups in autoscaler.configMap. It needs
# autoscaler.enabled, but not the cluster-autoscaler itself. Lotse may then evict any pod.
pools:
  enabled: false

# A DaemonSet that puts the Services' Floating and failover IPs on the Nodes' interfaces. Not for use with an announcer
# such as MetalLB. It runs on the host's network with NET_ADMIN: docs/address-agent.md says what that exposes.
addressAgent:
  enabled: false
  # By default that of the default route.
  interface: ''
  # It must match every Node that may get an address.
  nodeSelector: {}
  resources:
    requests:
      cpu: 5m
      memory: 80Mi

monitoring:
  # The probes use the metrics port, so false drops them too.
  enabled: true
  # These two are rendered only where the Prometheus Operator's resources are installed.
  podMonitor:
    enabled: false
    labels: {}
    annotations: {}
    spec:
      podMetricsEndpoints:
        - port: metrics
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap with dashboard.json, for the sidecar of Grafana's chart to load.
  dashboard:
    enabled: false
    # By default the release's.
    namespace: ''
    labels:
      grafana_dashboard: '1'
    annotations: {}

# For Lotse and the embedded Temporal together.
resources:
  requests:
    cpu: 100m
    memory: 300Mi

rbac:
  create: true
  # With several pods, `lotse status` in a standby's pod prints the command to run in the leader's pod instead. With
  # true, it reaches the leader by itself. For that, Lotse may then port-forward to every pod of its namespace.
  portForward: false
serviceAccount:
  annotations: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities:
    drop: [ALL]

nameOverride: null
selectorLabels:
  app.kubernetes.io/name: '{{ include "lotse.name" $ }}'
  app.kubernetes.io/instance: '{{ $.Release.Name }}'
podLabels: {}
podAnnotations: {}

priorityClassName: system-cluster-critical
additionalTolerations: []
nodeSelector: {}
# By default a Deployment's replicas prefer different Nodes.
affinity: {}

# The Node's resolver, because the cluster's DNS waits for Lotse.
dnsPolicy: Default
dnsConfig: {}

extraVolumes: []
extraVolumeMounts: []
