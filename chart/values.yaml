# The values of hcloud-cloud-controller-manager's chart (HCCM) keep their names here. They keep their meaning too, with
# one exception: see `args`.
# There is no schema, because installers pass values that neither chart has.

image:
  # Name your build here. The bare name `lotse` is never pulled, as anybody might own it on a public registry:
  # it stands for an image that you have imported on the Nodes.
  repository: lotse
  # By default the chart's version.
  tag: '{{ $.Chart.AppVersion }}'
  # A digest such as sha256:0123..., which is used in place of the tag.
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
# The number of pods of a Deployment. All but one are standbys.
replicaCount: 1
# By default an old pod goes before its successor comes, so that they never need the same host port.
strategy: {}

# Lotse's flags, by name. An empty string gives a bare flag, and null drops one. An unquoted false or 0 is passed on as it is, whereas
# HCCM's chart turns it into a bare flag, which means true.
args: {}

# Lotse's variables, by name. Each is a bare value, or has `value` or `valueFrom`. They are rendered as
# templates, and null drops one.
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

# Mounts HCLOUD_TOKEN, ROBOT_USER and ROBOT_PASSWORD as files, each if it comes from a Secret and is not optional.
# Lotse then follows a change of the Secret without a restart.
reloadCredentials: true

networking:
  # Gives Nodes their private addresses, and routes the pods' range through the network.
  enabled: false
  # The range from which the cluster's pods get their addresses.
  clusterCIDR: 10.244.0.0/16
  # The name or ID of the private network, in the same forms as a variable of `env`.
  network:
    valueFrom:
      secretKeyRef:
        name: hcloud
        key: network

# Runs the pod on its Node's network, so that it needs no CNI. By default the same as networking.enabled.
hostNetwork: null

robot:
  # Looks after Robot servers. The Secret hcloud then needs the keys robot-user and robot-password.
  enabled: false

# Frees the pods and volumes of a dead Node whose server is off.
fence:
  enabled: false
  # How long the Node must not have been Ready. By default 5m.
  after: ''

# Powers the running server of a dead Node off and on again.
repair:
  enabled: false
  # How long the Node must not have been Ready. By default 10m.
  after: ''
  # The deadline of each wait in a repair. By default 10m.
  timeout: ''

# Where the embedded Temporal keeps its database, with the workflows' timelines and retry delays. By default that is an
# emptyDir, which needs no storage and goes with the pod. `lotse history` is kept in Kubernetes instead. Set at most one.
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
  # For lotse/address-follows: MetalLB's namespace. Lotse may then read there which Node announces an address.
  metallbNamespace: ''
  # The same for Cilium's L2 announcements.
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
  # The interface that gets the addresses. By default that of the default route.
  interface: ''
  # It must match every Node that may get an address.
  nodeSelector: {}
  resources:
    requests:
      cpu: 5m
      memory: 80Mi

monitoring:
  # Serves the metrics. The probes use the same port, so false drops them too.
  enabled: true
  # Makes the Prometheus Operator scrape Lotse. It is rendered only where that operator's resources are installed.
  podMonitor:
    enabled: false
    labels: {}
    annotations: {}
    spec:
      podMetricsEndpoints:
        - port: metrics
  # Installs the alerts of alerts.yaml. It is rendered only where the Prometheus Operator's resources are installed.
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap with dashboard.json, for the sidecar of Grafana's chart to load.
  dashboard:
    enabled: false
    # The ConfigMap's namespace. By default the release's.
    namespace: ''
    labels:
      grafana_dashboard: '1'
    annotations: {}

# The requests and limits of Lotse and the embedded Temporal together.
resources:
  requests:
    cpu: 100m
    memory: 300Mi

rbac:
  # With false, you grant the ServiceAccount its permissions yourself.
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

# The name of the chart's objects. By default lotse.
nameOverride: null
selectorLabels:
  app.kubernetes.io/name: '{{ include "lotse.name" $ }}'
  app.kubernetes.io/instance: '{{ $.Release.Name }}'
podLabels: {}
podAnnotations: {}

priorityClassName: system-cluster-critical
# Tolerations beside those that a new cluster needs.
additionalTolerations: []
nodeSelector: {}
# By default a Deployment's replicas prefer different Nodes.
affinity: {}

# The Node's resolver, because the cluster's DNS waits for Lotse.
dnsPolicy: Default
dnsConfig: {}

extraVolumes: []
extraVolumeMounts: []
