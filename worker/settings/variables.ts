// Every variable but those that set the default of an annotation, which are declared with that annotation.
import { autoscalerVersion } from '../../plan/autoscaler/version.js';
import { isLabelKey } from '../../plan/syntax/labels.js';
import { objectName } from '../../plan/syntax/names.js';
import { anyText, cidr, goBoolean, integer, listOf, matching, oneOf, parser } from '../../plan/syntax/values.js';
import { addressVariables } from './addresses.js';
import { duration, optional, secret, setting, toggle } from './declare.js';
import { repairVariables } from './repair.js';

const url = matching(
  'an http or https URL without a user name',
  (text) => /^https?:\/\/[^@]+$/.test(text) && URL.canParse(text),
);
const printable = matching('one line of printable characters without spaces or quotes', (text) =>
  /^[!#-&(-~]+$/.test(text),
);
const oneLine = matching('one line', (text) => !/\p{Cc}/u.test(text));
const domain = matching('a domain such as example.com', (text) => /^[a-z0-9-]+(\.[a-z0-9-]+)*$/i.test(text));
const labelKey = matching('a label key, which may end in *', (text) => isLabelKey(text.replace(/\*$/, 'x')));
const namespace = matching('a namespace or *', (text) => /^(\*|[a-z0-9-]{1,63})$/.test(text));

const listenAddress = parser('host:port or :port', (text) => {
  const [, bracketed, host, digits = ''] = /^(?:\[([^\]]+)\]|([^:]*)):(\d+)$/.exec(text) ?? [];
  const port = integer(0, 65535).parse(digits);
  return port === undefined ? undefined : { host: bracketed ?? (host || undefined), port };
});
const hostAndPort = matching('host:port, without a scheme', (text) => /^(\[[^\]]+\]|[^:/\s]+)(:\d{1,5})?$/.test(text));

// prettier-ignore
export const cloudVariables = {
  HCLOUD_TOKEN: secret(printable, 'The Cloud API token, with write access unless Lotse only observes. Required.'),
  HCLOUD_ENDPOINT: setting(url, 'https://api.hetzner.cloud/v1', 'The Cloud API.'),
  HCLOUD_DEBUG: toggle(false, 'Logs each request to the Cloud API.'),
  HCLOUD_NETWORK: optional(anyText, "The name or ID of the cluster's private network."),
  HCLOUD_NETWORK_DISABLE_ATTACHED_CHECK: toggle(false, 'Drops the warning about a server outside that network.'),
  HCLOUD_NETWORK_ROUTES_ENABLED: toggle(true, 'Routes pod ranges through that network.'),
  HCLOUD_INSTANCES_ADDRESS_FAMILY: setting(oneOf('ipv4', 'ipv6', 'dualstack'), 'ipv4', 'Which public addresses Nodes get.'),
  HCLOUD_INSTANCES_ZONE_LABEL_ENABLED: toggle(true, 'Gives new Cloud Nodes the zone labels.'),
  HCLOUD_SERVER_CACHE_MODE: setting(oneOf('all', 'one', 'off'), 'all', '`one` never serves a burst of look-ups by a listing. `off` is the same with a maximum age of 0.'),
  HCLOUD_SERVER_CACHE_MAX_AGE: setting(duration('0'), '10s', 'How old a remembered answer of the Cloud API may be.'),
  HCLOUD_LOAD_BALANCERS_ENABLED: toggle(true, 'With false, Services are left alone, finalizers included.'),
  HCLOUD_METRICS_ENABLED: toggle(true, 'Serves `/metrics`, `/healthz` and `/readyz`.'),
  HCLOUD_METRICS_ADDRESS: setting(listenAddress, ':8233', 'Where they are served.'),
};

// prettier-ignore
export const robotVariables = {
  ROBOT_ENABLED: toggle(false, 'Looks after Robot servers. Without credentials, they are only load balancer targets.'),
  ROBOT_USER: secret(oneLine, "Robot's webservice user."),
  ROBOT_PASSWORD: secret(oneLine, 'Its password.'),
  ROBOT_ENDPOINT: setting(url, 'https://robot-ws.your-server.de', "Robot's base URL."),
  ROBOT_CACHE_TIMEOUT: setting(duration('0'), '5m', 'How often the server list is read. 0 means the default.'),
  ROBOT_RATE_LIMIT_WAIT_TIME: setting(duration('0'), '0', "The wait after a rate-limit reply. 0 means the reply's interval, or an hour."),
  ROBOT_FORWARD_INTERNAL_IPS: toggle(true, "Takes the kubelet's word for a Robot Node's InternalIP."),
  LOTSE_ROBOT_PROVIDER_ID_FORMAT: setting(oneOf('hrobot', 'hcloud-bm'), 'hrobot', 'Whether new Robot Nodes get `hrobot://N` or the older `hcloud://bm-N`.'),
  LOTSE_ROBOT_NAME_MISMATCH: setting(oneOf('warn', 'delete'), 'warn', 'With `delete`, a Node that is not Ready is deleted if its Robot server has another name.'),
  LOTSE_ROBOT_HOUR: setting(duration('1s'), '1h', "The length of Robot's hour, by which every Robot wait scales. Only for use with the simulator."),
};

// prettier-ignore
export const lotseVariables = {
  LOTSE_MODE: setting(oneOf('control', 'observe'), 'control', 'With `observe`, Lotse writes nothing, takes no Lease, and shows what it would do.'),
  LOTSE_OBSERVE_ROBOT: toggle(false, 'Lets an observer call Robot.'),
  LOTSE_SERVER_DOMAIN: optional(domain, 'Also finds the server named `<Node name>.<this domain>`.'),
  LOTSE_NODE_IP_RANGES: setting(listOf(cidr), '', "Ranges of node IPs that Hetzner does not know, such as WireGuard's."),
  LOTSE_SERVER_LABELS: setting(listOf(labelKey), '', 'Keys of server labels to copy to Nodes.'),
  LOTSE_LOAD_BALANCER_CLASS: optional(matching('a qualified name such as lotse/hetzner', isLabelKey), 'Also serves Services of this `loadBalancerClass`.'),
  LOTSE_LOAD_BALANCER_CLASS_ONLY: toggle(false, 'Leaves Services without a class alone.'),
  LOTSE_KEEP_LAST_TARGETS: toggle(true, 'Keeps the healthy targets of a load balancer whose `node-selector` matches no Node.'),
  LOTSE_SHARED_NAMESPACES: setting(listOf(namespace), '', 'Namespaces whose Services may share a load balancer with one another.'),
  ...addressVariables,
  LOTSE_AUTOSCALER_CONFIGMAP: optional(objectName, "The ConfigMap with the cluster-autoscaler's pools. Switches the `autoscaler` workflow on."),
  LOTSE_AUTOSCALER_NAMESPACE: setting(objectName, 'kube-system', 'Where that ConfigMap, the Secrets and the Deployment are.'),
  LOTSE_AUTOSCALER_DEPLOYMENT: optional(objectName, "The autoscaler's Deployment, to keep its `--nodes` flags current and to roll it."),
  LOTSE_AUTOSCALER_VERSION: optional(autoscalerVersion, "The autoscaler's version, to warn about fields that it ignores."),
  LOTSE_POOLS: toggle(false, 'Fills each pool of that ConfigMap to its `min`, and rolls its servers.'),
  ...repairVariables,
  LOTSE_SWEEP_INTERVAL: setting(duration('100ms'), '3m', 'How often the sweep looks for drift.'),
  LOTSE_DIRECT_PATH_AFTER: setting(duration('1s'), '30s', 'How long Temporal may be unreachable before Nodes are initialised without it.'),
  LOTSE_HISTORY_RETENTION: setting(duration('1s'), '168h', 'How long `lotse history` lists a write.'),
  LOTSE_LOG_LEVEL: setting(oneOf('trace', 'debug', 'info', 'warn', 'error'), 'info', 'The least level that is logged.'),
};

// prettier-ignore
export const temporalVariables = {
  TEMPORAL_ADDRESS: optional(hostAndPort, 'An outside Temporal server. Without it, Lotse runs its own.'),
  TEMPORAL_NAMESPACE: setting(anyText, 'default', 'One namespace serves one cluster.'),
  TEMPORAL_CONFIG_FILE: optional(anyText, "Temporal's TOML file of profiles, from which to take the server."),
  TEMPORAL_PROFILE: optional(anyText, 'The profile in that file, or else in `~/.config/temporalio/temporal.toml`.'),
  TEMPORAL_API_KEY: secret(printable, 'Switches TLS on.'),
  TEMPORAL_TLS: optional(goBoolean, 'By default on with an API key or any other TLS setting.'),
  TEMPORAL_TLS_SERVER_NAME: optional(anyText, "The name in the server's certificate."),
  TEMPORAL_TLS_SERVER_CA_CERT_PATH: optional(anyText, "The CA of the server's certificate, as a PEM file."),
  TEMPORAL_TLS_SERVER_CA_CERT_DATA: optional(anyText, 'The same, as PEM text.'),
  TEMPORAL_TLS_CLIENT_CERT_PATH: optional(anyText, 'The client certificate for mTLS, as a PEM file.'),
  TEMPORAL_TLS_CLIENT_CERT_DATA: optional(anyText, 'The same, as PEM text.'),
  TEMPORAL_TLS_CLIENT_KEY_PATH: optional(anyText, 'Its key, as a PEM file.'),
  TEMPORAL_TLS_CLIENT_KEY_DATA: optional(anyText, 'The same, as PEM text.'),
  LOTSE_STATE_DIR: optional(anyText, "Where the embedded Temporal keeps its database, and `lotse plan` its failed Robot logins. By default `lotse` in `XDG_STATE_HOME` or `~/.local/state`."),
  LOTSE_TEMPORAL_BIN: setting(anyText, 'temporal', "Temporal's command-line program, which holds the embedded server."),
  LOTSE_TEMPORAL_PORT: setting(integer(1, 65535), '7233', "The embedded server's loopback port. If it is taken, a free one is used."),
  LOTSE_TEMPORAL_UI_PORT: setting(integer(0, 65535), '8234', "The embedded UI's loopback port. 0 switches the UI off."),
};

export const variables = { ...cloudVariables, ...robotVariables, ...lotseVariables, ...temporalVariables };
