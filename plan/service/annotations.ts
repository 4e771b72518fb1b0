// Every Service annotation, declared once. Parsing and docs/annotations.md both come from here.
import { ANNOUNCERS } from './address/record.js';
import { isCidr, isIp } from '../syntax/ip.js';
import { isLabelKey, isLabelValue, selector } from '../syntax/labels.js';
import {
  anyCase,
  anyText,
  atMost,
  cidr,
  goBoolean,
  goDuration,
  integer,
  ipv4Address,
  listOf,
  matching,
  oneOf,
  parser,
  seconds,
  type Parser,
} from '../syntax/values.js';

export const HETZNER_PREFIX = 'load-balancer.hetzner.cloud/';
export const LOTSE_PREFIX = 'lotse/';

/**
 * What an annotation bears on, and so what a bad value of it holds up.
 * `identity` and `targets` also stop targets from following Nodes. `listener` can be set for one port.
 */
export type Scope = 'identity' | 'balancer' | 'targets' | 'service' | 'listener';

export interface Annotation<T> {
  key: string;
  scope: Scope;
  parser: Parser<T>;
  /** What holds without it, in words. */
  unset: string;
  help: string;
  /** The variable that gives its value for Services that lack it. */
  variable?: string;
  /** A bad value of it is only a warning, for HCCM ignores that, or reads it only at creation. */
  lenient?: boolean;
}

type Details = Pick<Annotation<unknown>, 'variable' | 'lenient'>;

function declare(prefix: string) {
  return <T>(
    name: string,
    scope: Scope,
    parser: Parser<T>,
    unset: string,
    help: string,
    details?: Details,
  ): Annotation<T> => ({
    key: prefix + name,
    scope,
    parser,
    unset,
    help,
    ...details,
  });
}

const hetzner = declare(HETZNER_PREFIX);
const lotse = declare(LOTSE_PREFIX);
const from = (name: string): Details => ({ variable: `HCLOUD_LOAD_BALANCERS_${name}` });

/** Annotations that say which load balancer or address a Service has, or that stop it, have no cluster-wide default. */
const clusterWide: typeof lotse = (name, ...rest) => ({
  ...lotse(name, ...rest),
  variable: `LOTSE_LOAD_BALANCERS_${name.toUpperCase().replaceAll('-', '_')}`,
});

const KEEP = 'left as it is';
const RESET = "left as it is; Hetzner's default once removed";
const boolean = anyCase(goBoolean);
const protocol = anyCase(oneOf('tcp', 'http', 'https'));
const pattern = (accepts: string, shape: RegExp): Parser<string> => matching(accepts, (text) => shape.test(text));
const slug = anyCase(pattern('a name of at most 63 letters, digits and hyphens', /^[a-z0-9-]{0,63}$/));
const domain = anyCase(pattern('a domain name', /^(\*\.)?[a-z0-9_.-]{1,253}$/));
const hostName = pattern('a host name', /^[\w.-]{0,253}$/);
const idOrName = pattern('an ID or a name', /^.{1,1000}$/);

const durationUpTo = (hours: number): Parser<number> =>
  parser(`a duration from 0s to ${hours}h, such as 90s or 1h30m`, (text) => {
    const ms = goDuration.parse(text);
    return ms !== undefined && ms >= 0 && ms <= hours * 3_600_000 ? Math.ceil(ms) : undefined;
  });

/** `true` is for ever, and a number is milliseconds. `0` and `1` are booleans, as they are everywhere else. */
const year = durationUpTo(8760);
const booleanOrDuration = parser<boolean | number>(
  `true, false, or ${year.accepts}`,
  (text) => boolean.parse(text) ?? year.parse(text),
);

const label = parser('key=value, the key not under lotse/, hcloud-ccm/ or hetzner.cloud/', (text) => {
  const [key = '', value = '', ...more] = text.split('=').map((part) => part.trim());
  const isFree = !/^(lotse|hcloud-ccm|hetzner\.cloud)\//.test(key);
  return isFree && isLabelKey(key) && isLabelValue(value) && more.length === 0 ? ([key, value] as const) : undefined;
});

const serverSelector = matching(
  'a Hetzner label selector such as role=ingress, of at most 100 terms and 1000 characters',
  (text) => {
    return text.length <= 1000 && Boolean(selector.parse(text)?.length) && !/[<>]/.test(text);
  },
);

/** One for each family. */
const oneOrTwo = (text: string, item: Parser<string>): string[] | undefined => {
  const items = atMost(2, listOf(item)).parse(text);
  return items?.length ? items : undefined;
};

const floatingIps = parser('auto, or the name, ID or address of a Floating IP, or two with a comma between', (text) =>
  /^auto$/i.test(text) ? ('auto' as const) : oneOrTwo(text, pattern('a name', /^(?!auto$).{1,255}$/i)),
);

const failoverIps = parser('the address of a failover IP, or two with a comma between', (text) =>
  oneOrTwo(
    text,
    matching('an address', (item) => isIp(item) || isCidr(item)),
  ),
);

// prettier-ignore
export const annotations = {
  name: hetzner('name', 'identity', pattern('a name of at most 128 characters', /^.{0,128}$/), '`a` and the Service\'s UID',
    'Names the load balancer, or adopts the one of that name.'),
  type: hetzner('type', 'balancer', slug, '`lb11`, then left as it is',
    'The type. A change resizes the load balancer. Empty cancels the variable.', from('TYPE')),
  location: hetzner('location', 'balancer', slug, 'where most of its target Nodes are',
    'Where to create it. Beats a network zone. Empty cancels the variable.', { ...from('LOCATION'), lenient: true }),
  networkZone: hetzner('network-zone', 'balancer', slug, 'none',
    'The zone to create it in, if there is no location.', { ...from('NETWORK_ZONE'), lenient: true }),
  algorithm: hetzner('algorithm-type', 'balancer', anyCase(oneOf('round_robin', 'least_connections')), KEEP,
    'How connections are spread over the targets.', from('ALGORITHM_TYPE')),
  disablePublicNetwork: hetzner('disable-public-network', 'balancer', boolean, KEEP,
    'Switches the public interface off. Needs private targets.', from('DISABLE_PUBLIC_NETWORK')),
  privateIpv4: hetzner('private-ipv4', 'balancer', ipv4Address, KEEP,
    'Its address in the network. A change detaches and attaches it, while a public target carries the traffic.'),
  privateSubnet: hetzner('private-subnet-ip-range', 'balancer', cidr, 'any subnet',
    'The subnet to take the private address from. Used only when attaching.', from('PRIVATE_SUBNET_IP_RANGE')),
  ipv4ReverseDns: hetzner('ipv4-rdns', 'balancer', hostName, KEEP, 'The PTR record of the public IPv4 address.'),
  ipv6ReverseDns: hetzner('ipv6-rdns', 'balancer', hostName, KEEP, 'The PTR record of the public IPv6 address.'),

  usePrivateIp: hetzner('use-private-ip', 'targets', boolean, '`false`',
    'Reaches Nodes through the network. A change switches targets one at a time.', from('USE_PRIVATE_IP')),
  nodeSelector: hetzner('node-selector', 'targets', selector, 'all Nodes', 'Which Nodes are targets.'),

  hostname: hetzner('hostname', 'service', anyCase(hostName), 'none',
    "The only entry of the Service's status, in place of the addresses."),
  disablePrivateIngress: hetzner('disable-private-ingress', 'service', boolean, '`false`',
    "Leaves the private address out of the Service's status.", from('DISABLE_PRIVATE_INGRESS')),
  disableIpv6: hetzner('ipv6-disabled', 'service', boolean, '`false`',
    "Leaves the IPv6 address out of the Service's status.", from('DISABLE_IPV6')),
  certificateName: hetzner('http-managed-certificate-name', 'service', anyText, '`ccm-managed-certificate-` and the UID',
    'The name of the managed certificate.'),
  certificateDomains: hetzner('http-managed-certificate-domains', 'service', atMost(100, listOf(domain)), 'none',
    'The domains of the managed certificate. A change issues a new one.'),
  certificateStaging: hetzner('http-managed-certificate-acme-staging', 'service', boolean, '`false`',
    "Uses Let's Encrypt's staging CA.", { lenient: true }),

  protocol: hetzner('protocol', 'listener', protocol, '`tcp`', 'The protocol of the listeners.'),
  proxyProtocol: hetzner('uses-proxyprotocol', 'listener', boolean, RESET,
    'Sends the PROXY protocol, and makes `ipMode` `Proxy`.', from('USES_PROXYPROTOCOL')),
  cookieName: hetzner('http-cookie-name', 'listener', pattern('1 to 100 characters', /^.{1,100}$/), RESET,
    'The cookie for sticky sessions.'),
  cookieLifetime: hetzner('http-cookie-lifetime', 'listener', seconds(30, 86400), RESET, 'How long that cookie lasts.'),
  idleTimeout: hetzner('http-timeout-idle', 'listener', seconds(30, 300), RESET, 'When an idle HTTP connection is closed.'),
  stickySessions: hetzner('http-sticky-sessions', 'listener', boolean, RESET, 'Keeps a client on one target.'),
  redirectHttp: hetzner('http-redirect-http', 'listener', boolean, RESET,
    'Redirects port 80 to this HTTPS listener. Port 80 then gets no listener of its own.'),
  certificateType: hetzner('certificate-type', 'listener', anyCase(oneOf('uploaded', 'managed')), '`uploaded`',
    'With `managed`, Hetzner issues and renews a certificate.', { lenient: true }),
  certificates: hetzner('http-certificates', 'listener', atMost(100, listOf(idOrName)), KEEP,
    'The certificates of HTTPS listeners. Ignored with a managed certificate.'),
  checkProtocol: hetzner('health-check-protocol', 'listener', protocol, '`tcp`, or the listener\'s once the check has a port, interval, timeout or retries',
    'The protocol of the health check. `https` is sent as `http` with TLS.'),
  checkPort: hetzner('health-check-port', 'listener', integer(1, 65535), 'the node port', 'The port that is checked.'),
  checkInterval: hetzner('health-check-interval', 'listener', seconds(3, 60), RESET,
    'The time between checks.', from('HEALTH_CHECK_INTERVAL')),
  checkTimeout: hetzner('health-check-timeout', 'listener', seconds(1, 60), RESET,
    'How long a check may take.', from('HEALTH_CHECK_TIMEOUT')),
  checkRetries: hetzner('health-check-retries', 'listener', integer(1, 5), RESET,
    'How many checks in a row change the health of a target.', from('HEALTH_CHECK_RETRIES')),
  checkDomain: hetzner('health-check-http-domain', 'listener', pattern('a host name', /^[^\s%\\]{0,128}$/), RESET,
    'The Host header of an HTTP check.'),
  checkPath: hetzner('health-check-http-path', 'listener', pattern('a path of at most 256 characters, without spaces', /^\S{1,256}$/), RESET,
    'The path of an HTTP check.'),
  checkTls: hetzner('health-check-http-validate-certificate', 'listener', boolean, RESET,
    'Despite its name, makes an HTTP check use TLS.'),
  checkStatusCodes: hetzner('http-status-codes', 'listener', atMost(20, listOf(pattern('a status code or a pattern such as 2??', /^[\d?*]{1,3}$/))), RESET,
    'The replies that an HTTP check takes for healthy.'),

  unusedId: hetzner('id', 'service', anyText, 'none', "Written by old versions of HCCM. Chooses nothing, and gets a Warning unless it is that of the Service's load balancer.", { lenient: true }),
  unusedIpv4: hetzner('ipv4', 'service', anyText, 'none', "Written by old versions of HCCM. Chooses nothing, and gets a Warning unless it is that of the Service's load balancer.", { lenient: true }),
  unusedIpv6: hetzner('ipv6', 'service', anyText, 'none', "Written by old versions of HCCM. Chooses nothing, and gets a Warning unless it is that of the Service's load balancer.", { lenient: true }),

  shared: lotse('shared', 'identity', matching('a name of at most 63 letters, digits, dots, hyphens and underscores', isLabelValue), 'not shared',
    'Services with the same value share one load balancer.'),
  guest: lotse('guest', 'identity', boolean, '`false`',
    "Manages only this Service's listeners and targets on the load balancer that `name` names."),
  takeOver: lotse('take-over', 'service', boolean, '`false`',
    "Takes a load balancer or address from another cluster or server. Unless it was this namespace's and serves nothing, it also needs Hetzner's label `lotse/allow`."),
  retain: clusterWide('retain', 'service', booleanOrDuration, 'kept for `1h` after a change of type, and deleted at once with the Service',
    'Keeps the emptied load balancer or Floating IP when the Service is deleted or changes its type: for ever with `true`, or for this long (`0s`: not at all). A Service of the same name gets it back.'),
  deleteProtection: clusterWide('delete-protection', 'balancer', boolean, KEEP, "Sets Hetzner's delete protection."),
  primaryIpv4: lotse('primary-ipv4', 'balancer', idOrName, 'a new address', 'The Primary IP to create it with.'),
  primaryIpv6: lotse('primary-ipv6', 'balancer', idOrName, 'a new address', 'The IPv6 Primary IP to create it with.'),
  labels: clusterWide('labels', 'balancer', atMost(100, listOf(label)), 'none', 'Labels for the load balancer.'),
  maxType: clusterWide('max-type', 'balancer', slug, 'no growth',
    'Grows the type up to this one when targets or ports outgrow it. The type then never shrinks.'),
  targetSelector: clusterWide('target-selector', 'targets', serverSelector, 'a target for each server',
    "One label-selector target, over Hetzner's server labels, in place of the Cloud Nodes' targets."),
  robotTargetFamily: clusterWide('robot-target-family', 'targets', anyCase(oneOf('ipv4', 'ipv6')), '`ipv4`',
    'Which public address of a Robot server is its target.'),
  changeTimeout: clusterWide('change-timeout', 'targets', durationUpTo(24), '`5m`',
    'How long a change may take to turn healthy before it is undone. `0s` changes without waiting.'),
  allowEmpty: clusterWide('allow-empty', 'targets', boolean, '`false`',
    'Lets a selector that matches no Node empty the load balancer. Otherwise its healthy targets stay.'),
  drainCordoned: clusterWide('drain-cordoned', 'targets', boolean, '`true`',
    'Takes a cordoned Node out of the load balancer. Set to `true`, this includes Nodes that were cordoned before Lotse took over.'),
  rollBack: clusterWide('roll-back', 'service', boolean, '`true`',
    'Undoes an edit of a health check, node port or PROXY protocol that leaves a port without a healthy target.'),
  move: clusterWide('move', 'balancer', boolean, '`false`',
    'Allows an edit that changes the address: a new `location`, another load balancer by `name`, joining a shared load balancer or a host, or a change to or from a Floating or failover IP.'),
  moveOverlap: clusterWide('move-overlap', 'balancer', durationUpTo(720), '`1h`',
    'How long the old load balancer or address serves on after a move, while DNS follows.'),
  localTraffic: clusterWide('local-traffic', 'service', boolean, 'on, but an inherited listener keeps its check',
    'Under `externalTrafficPolicy: Local`, takes a Node without a ready pod out, and checks `healthCheckNodePort`. `true` also moves an inherited check there, and `false` switches both off.'),
  strictSourceRanges: clusterWide('strict-source-ranges', 'service', boolean, 'nothing new is opened, and what is open stays',
    'For a Service with source ranges, which Hetzner cannot enforce. `false` opens its ports to every source anyway, and `true` also closes those that are open.'),
  floatingIp: lotse('floating-ip', 'service', floatingIps, 'a load balancer',
    'Serves the Service by [Floating IPs](addresses.md), one for each family. `auto` creates them.'),
  failoverIp: lotse('failover-ip', 'service', failoverIps, 'a load balancer',
    "Serves the Service by Robot's [failover IPs](addresses.md), one for each family."),
  addressFollows: lotse('address-follows', 'service', anyCase(oneOf(...ANNOUNCERS)), 'Lotse chooses the Node',
    "Sends the Floating or failover IP to the Node that this announcer chose, and leaves the Service's status to it."),
  paused: lotse('paused', 'service', boolean, '`false`',
    'Stops all writes for the Service and to its load balancer. So does a bad value.'),
};

export type AnnotationName = keyof typeof annotations;

/** The parsed values of the annotations that are set. */
export type Options = {
  [Name in AnnotationName]?: (typeof annotations)[Name] extends Annotation<infer T> ? T : never;
};

export const declared = Object.entries(annotations) as [AnnotationName, Annotation<unknown>][];
