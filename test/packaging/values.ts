// Values for the chart.

const env = (variables: Record<string, string>) =>
  Object.fromEntries(Object.entries(variables).map(([name, value]) => [name, { value }]));

export const prometheusOperator = ['PodMonitor', 'PrometheusRule'].map(
  (kind) => `--api-versions=monitoring.coreos.com/v1/${kind}`,
);

/** The kinds of values that installers give HCCM's chart. */
export const installers = {
  'kube-hetzner': {
    hostNetwork: true,
    networking: { enabled: true, clusterCIDR: '10.42.0.0/16' },
    args: { 'cloud-provider': 'hcloud', 'allow-untagged-cloud': '', 'secure-port': '10288' },
    env: env({ HCLOUD_LOAD_BALANCERS_LOCATION: 'fsn1', HCLOUD_LOAD_BALANCERS_USE_PRIVATE_IP: 'true' }),
  },
  'hcloud-k8s': {
    kind: 'DaemonSet',
    nodeSelector: { 'node-role.kubernetes.io/control-plane': '' },
    networking: { enabled: true, clusterCIDR: '10.0.128.0/17' },
    robot: { enabled: true },
    env: env({ KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: '7445' }),
  },
  kops: {
    args: { 'configure-cloud-routes': 'false', 'cluster-cidr': '100.64.0.0/10', 'allocate-node-cidrs': 'true', v: 2 },
    env: { HCLOUD_NETWORK: { valueFrom: { secretKeyRef: { name: 'hcloud', key: 'network' } } } },
  },
};

const inFalkenstein = { key: 'topology.kubernetes.io/region', operator: 'In', values: ['fsn1'] };

export const everything = {
  replicaCount: 2,
  strategy: { type: 'Recreate' },
  persistence: { hostPath: '/var/lib/lotse' },
  image: { repository: 'example.com/lotse', pullPolicy: 'Always', pullSecrets: [{ name: 'registry' }] },
  networking: { enabled: true },
  robot: { enabled: true },
  autoscaler: {
    enabled: true,
    namespace: 'scaling',
    configMap: 'node-groups',
    bootScriptSecrets: ['workers'],
    deployment: 'cluster-autoscaler',
    version: '1.36.0',
  },
  monitoring: {
    dashboard: { enabled: true },
    podMonitor: { enabled: true, labels: { release: 'prometheus' }, annotations: { a: 1 } },
    prometheusRule: { enabled: true, labels: { release: 'prometheus' } },
  },
  resources: { limits: { memory: '1Gi' } },
  serviceAccount: { annotations: { a: 'b' } },
  podAnnotations: { a: 'b' },
  additionalTolerations: [{ key: 'dedicated', operator: 'Exists' }],
  nodeSelector: { pool: 'system' },
  affinity: {
    nodeAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchExpressions: [inFalkenstein] }] },
    },
  },
  dnsPolicy: 'None',
  dnsConfig: { nameservers: ['192.0.2.53'] },
  extraVolumes: [{ name: 'tls', secret: { secretName: 'temporal-tls' } }],
  extraVolumeMounts: [{ name: 'tls', mountPath: '/tls' }],
};

/** As people type them. */
export const unquoted = {
  networking: { enabled: true, network: 12345678 },
  args: { 'kube-api-burst': 1000000 },
  env: {
    HCLOUD_TOKEN: 'my-token',
    ROBOT_USER: null,
    ROBOT_PASSWORD: null,
    HCLOUD_LOAD_BALANCERS_LOCATION: 'hel1',
    HCLOUD_LOAD_BALANCERS_HEALTH_CHECK_RETRIES: { value: 0 },
    HCLOUD_LOAD_BALANCERS_USE_PRIVATE_IP: { value: true },
    HCLOUD_NETWORK_ROUTES_ENABLED: false,
    HCLOUD_METRICS_ADDRESS: ':9100',
  },
  podLabels: { tier: 1 },
  podAnnotations: { scrape: true },
  nodeSelector: { system: true },
  serviceAccount: { annotations: { rotate: false } },
};
