import { hostname } from 'node:os';
import type { KubeConfig } from '@kubernetes/client-node';
import type { EnabledControllers } from '../../activities/context.js';
import { loadKubeConfig } from '../../kube/config.js';
import { messageOf } from '../../lib/errors.js';
import { MINUTE } from '../../lib/time.js';
import { isIpv4 } from '../../plan/syntax/ip.js';
import { addressPolicyFrom } from './addresses.js';
import type { Values } from './declare.js';
import { flags, isControllerOn, splitFlags } from './flags.js';
import { readLoadBalancerDefaults } from './load-balancer-defaults.js';
import { readAll, SettingsError, type Texts } from './read.js';
import { repairPolicyFrom } from './repair.js';
import { readTemporalSettings, type TemporalSettings } from './temporal.js';
import { cloudVariables, lotseVariables, robotVariables } from './variables.js';

const ownVariables = { ...cloudVariables, ...robotVariables, ...lotseVariables };
type Variables = Values<typeof ownVariables>;
type Flags = Values<typeof flags>;

export interface ElectionSettings {
  name: string;
  leaseDuration: number;
  renewDeadline: number;
  retryPeriod: number;
}

export interface SecurePort {
  host?: string;
  port: number;
  certFile?: string;
  keyFile?: string;
}

export interface Settings {
  /** Kept so that the files of secrets can be read again. */
  env: Texts;
  controllers: EnabledControllers;
  cloud: { endpoint: string; network?: string; listServersOnBursts: boolean };
  /** Absent without Robot credentials. */
  robot?: { endpoint: string; hour: number; listInterval: number; rateLimitWait?: number };
  kubeConfig: KubeConfig;
  leaseNamespace: string;
  /** The Lease of the election, even if that is off. */
  leaseName: string;
  election?: ElectionSettings;
  temporal: TemporalSettings;
  directPathAfter: number;
  historyRetention: number;
  listen?: { host?: string; port: number };
  securePort?: SecurePort;
  logLevel: string;
  warnings: string[];
}

/** `check` may add errors of its own, so that they are reported with the others. */
export function readSettings(args: string[], env: Texts, check?: (temporal: TemporalSettings) => string[]): Settings {
  const errors: string[] = [];
  const flag = readAll(flags, splitFlags(args, errors), errors, '--');
  const variable = readAll(ownVariables, env, errors);
  const temporal = readTemporalSettings(env, errors);
  const controllers = controllersFrom(flag, variable, readLoadBalancerDefaults(env, errors));
  errors.push(...contradictions(flag, variable, errors), ...(check?.(temporal) ?? []));
  let kubeConfig: KubeConfig;
  try {
    kubeConfig = loadKubeConfig(flag, env);
  } catch (error) {
    throw new SettingsError([...errors, messageOf(error)]);
  }
  if (errors.length > 0) throw new SettingsError(errors);

  const robot = {
    endpoint: variable.ROBOT_ENDPOINT,
    hour: variable.LOTSE_ROBOT_HOUR,
    listInterval: variable.ROBOT_CACHE_TIMEOUT || 5 * MINUTE,
    rateLimitWait: variable.ROBOT_RATE_LIMIT_WAIT_TIME || undefined,
  };
  const election = {
    name: flag['leader-elect-resource-name'],
    leaseDuration: flag['leader-elect-lease-duration'],
    renewDeadline: flag['leader-elect-renew-deadline'],
    retryPeriod: flag['leader-elect-retry-period'],
  };
  const securePort = {
    // Go takes this address to mean both families.
    host: flag['bind-address'] === '0.0.0.0' ? undefined : flag['bind-address'],
    port: flag['secure-port'],
    certFile: flag['tls-cert-file'],
    keyFile: flag['tls-private-key-file'],
  };
  const isVerbose = variable.HCLOUD_DEBUG || flag.v >= 4;
  return {
    env,
    controllers,
    cloud: {
      endpoint: variable.HCLOUD_ENDPOINT,
      network: variable.HCLOUD_NETWORK,
      listServersOnBursts: variable.HCLOUD_SERVER_CACHE_MODE === 'all',
    },
    robot: variable.ROBOT_ENABLED && variable.ROBOT_USER ? robot : undefined,
    kubeConfig,
    leaseNamespace: flag['leader-elect-resource-namespace'],
    leaseName: election.name,
    election: flag['leader-elect'] && !controllers.observe ? election : undefined,
    temporal,
    directPathAfter: variable.LOTSE_DIRECT_PATH_AFTER,
    historyRetention: variable.LOTSE_HISTORY_RETENTION,
    listen: variable.HCLOUD_METRICS_ENABLED ? variable.HCLOUD_METRICS_ADDRESS : undefined,
    securePort: securePort.port === 0 ? undefined : securePort,
    logLevel: isVerbose && variable.LOTSE_LOG_LEVEL !== 'trace' ? 'debug' : variable.LOTSE_LOG_LEVEL,
    warnings: warnings(flag, variable),
  };
}

function wantsRoutes(flag: Flags, variable: Variables): boolean {
  const isAskedFor = flag['configure-cloud-routes'] && isControllerOn(flag.controllers, 'route');
  return isAskedFor && variable.HCLOUD_NETWORK !== undefined && variable.HCLOUD_NETWORK_ROUTES_ENABLED;
}

function controllersFrom(flag: Flags, variable: Variables, defaults: Record<string, string>): EnabledControllers {
  const clusterCidr = flag['cluster-cidr'].find(isIpv4);
  const loadBalancers = {
    defaults,
    className: variable.LOTSE_LOAD_BALANCER_CLASS,
    classOnly: variable.LOTSE_LOAD_BALANCER_CLASS_ONLY,
    sharedNamespaces: variable.LOTSE_SHARED_NAMESPACES,
    robotEnabled: variable.ROBOT_ENABLED,
    keepLastTargets: variable.LOTSE_KEEP_LAST_TARGETS,
    ...addressPolicyFrom(variable),
  };
  const configMap = variable.LOTSE_AUTOSCALER_CONFIGMAP;
  const autoscaler = {
    namespace: variable.LOTSE_AUTOSCALER_NAMESPACE,
    deployment: variable.LOTSE_AUTOSCALER_DEPLOYMENT,
    version: variable.LOTSE_AUTOSCALER_VERSION,
  };
  const self = { node: variable.NODE_NAME, host: hostname() };
  return {
    initializeNodes: isControllerOn(flag.controllers, 'node'),
    nodeLifecycle: isControllerOn(flag.controllers, 'lifecycle'),
    nodes: {
      addressFamily: variable.HCLOUD_INSTANCES_ADDRESS_FAMILY,
      zoneLabel: variable.HCLOUD_INSTANCES_ZONE_LABEL_ENABLED,
      checkAttachment: !variable.HCLOUD_NETWORK_DISABLE_ATTACHED_CHECK,
      serverDomain: variable.LOTSE_SERVER_DOMAIN,
      nodeIpRanges: variable.LOTSE_NODE_IP_RANGES,
      serverLabels: variable.LOTSE_SERVER_LABELS,
      robot: {
        enabled: variable.ROBOT_ENABLED,
        hasCredentials: variable.ROBOT_USER !== undefined,
        forwardInternalIps: variable.ROBOT_FORWARD_INTERNAL_IPS,
        providerIdFormat: variable.LOTSE_ROBOT_PROVIDER_ID_FORMAT,
        nameMismatch: variable.LOTSE_ROBOT_NAME_MISMATCH,
      },
    },
    routes: clusterCidr !== undefined && wantsRoutes(flag, variable) ? { clusterCidr } : undefined,
    loadBalancers:
      variable.HCLOUD_LOAD_BALANCERS_ENABLED && isControllerOn(flag.controllers, 'service') ? loadBalancers : undefined,
    autoscaler: configMap === undefined ? undefined : { ...autoscaler, configMap },
    pools:
      configMap !== undefined && variable.LOTSE_POOLS
        ? { namespace: autoscaler.namespace, configMap, self }
        : undefined,
    repair: repairPolicyFrom(variable, self),
    observe: variable.LOTSE_MODE === 'observe' ? { callsRobot: variable.LOTSE_OBSERVE_ROBOT } : undefined,
    cacheMaxAge: variable.HCLOUD_SERVER_CACHE_MODE === 'off' ? 0 : variable.HCLOUD_SERVER_CACHE_MAX_AGE,
    sweepInterval: variable.LOTSE_SWEEP_INTERVAL,
  };
}

function contradictions(flag: Flags, variable: Variables, known: string[]): string[] {
  const isMissing = (name: 'HCLOUD_TOKEN' | 'ROBOT_USER' | 'ROBOT_PASSWORD'): boolean =>
    variable[name] === undefined && !known.some((error) => error.startsWith(name));
  const [lease, renew, retry] = [
    flag['leader-elect-lease-duration'],
    flag['leader-elect-renew-deadline'],
    flag['leader-elect-retry-period'],
  ];
  return [
    isMissing('HCLOUD_TOKEN') && 'HCLOUD_TOKEN is empty or not set: set it, or unset it and set HCLOUD_TOKEN_FILE',
    variable.ROBOT_ENABLED &&
      isMissing('ROBOT_USER') !== isMissing('ROBOT_PASSWORD') &&
      'Only one of ROBOT_USER and ROBOT_PASSWORD is set: set both, or neither',
    variable.LOTSE_LOAD_BALANCER_CLASS_ONLY &&
      !variable.LOTSE_LOAD_BALANCER_CLASS &&
      'LOTSE_LOAD_BALANCER_CLASS_ONLY is true without a class: set LOTSE_LOAD_BALANCER_CLASS',
    variable.LOTSE_POOLS &&
      variable.LOTSE_AUTOSCALER_CONFIGMAP === undefined &&
      'LOTSE_POOLS is true without a groups file: name its ConfigMap in LOTSE_AUTOSCALER_CONFIGMAP',
    flag['cluster-cidr'].filter(isIpv4).length > 1 &&
      `--cluster-cidr is "${flag['cluster-cidr'].join()}": give at most one IPv4 range`,
    flag['leader-elect'] &&
      !(lease > renew && renew > retry) &&
      `--leader-elect-lease-duration, -renew-deadline and -retry-period are ${lease}, ${renew} and ${retry} ms: make each longer than the next`,
  ].filter((error) => typeof error === 'string');
}

function warnings(flag: Flags, variable: Variables): string[] {
  return [
    variable.HCLOUD_TOKEN?.length !== 64 && 'HCLOUD_TOKEN does not have the usual 64 characters',
    wantsRoutes(flag, variable) &&
      !flag['cluster-cidr'].some(isIpv4) &&
      "Routes are off, for --cluster-cidr has no IPv4 range: set it to the pods' range",
  ].filter((warning) => typeof warning === 'string');
}
