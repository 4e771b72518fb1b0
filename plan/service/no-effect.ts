// Annotations that do nothing beside the Service's other settings.
import type { Service, ServicePort } from '../../kube/objects.js';
import type { LoadBalancerPolicy } from '../policy.js';
import { some, warning, type Problem } from '../problem.js';
import { annotations, declared, type AnnotationName, type Options } from './annotations.js';
import { checkProtocolOf, checksHealthPort } from './load-balancer/health-check.js';
import type { Setting } from './read-annotations.js';

/** A TCP port, with the Service's options beneath its own. */
export interface PortOptions extends ServicePort {
  options: Options;
}

export interface Combination {
  service: Service;
  policy: LoadBalancerPolicy;
  settings: Setting[];
  options: Options;
  ports: PortOptions[];
  hasOnlyAddresses: boolean;
}

export interface Cause {
  /** Completes the sentence "It has no effect ...", and ends with the cure. */
  text: string;
  reason?: string;
  /** What the annotation asks for comes true anyway, so nobody needs to be told. */
  isHarmless?: boolean;
}

interface Rule extends Cause {
  names: AnnotationName[];
  /** For a listener's annotation, `options` are those of one port. */
  applies: (options: Options, combination: Combination) => boolean;
}

const { certificateDomains, certificates, certificateType, checkProtocol, checkTls, location, protocol } = annotations;
const managedOnly: AnnotationName[] = ['certificateName', 'certificateDomains', 'certificateStaging'];
const notHttps = `without an HTTPS listener: set ${protocol.key} to https`;

export function hasManagedCertificate({ options }: { options: Options }): boolean {
  return options.protocol === 'https' && options.certificateType === 'managed';
}

const forAddresses: AnnotationName[] = [
  ...(['floatingIp', 'failoverIp', 'addressFollows', 'nodeSelector', 'location', 'shared', 'guest'] as const),
  ...(['takeOver', 'retain', 'move', 'moveOverlap', 'paused', 'unusedId', 'unusedIpv4', 'unusedIpv6'] as const),
  'strictSourceRanges',
];

const ofBalancer = declared.filter(([, { scope }]) => scope === 'balancer').map(([name]) => name);

const rules: Rule[] = [
  {
    names: ['disablePrivateIngress', 'localTraffic', 'drainCordoned'],
    applies: (_, { hasOnlyAddresses }) => hasOnlyAddresses,
    text: 'without a load balancer',
    isHarmless: true,
  },
  {
    names: declared.map(([name]) => name).filter((name) => !forAddresses.includes(name)),
    applies: (_, { hasOnlyAddresses }) => hasOnlyAddresses,
    text: 'without a load balancer: remove it',
  },
  {
    names: ['addressFollows'],
    applies: (_, { settings }) => !settings.some(({ name }) => name === 'floatingIp' || name === 'failoverIp'),
    text: `without ${annotations.floatingIp.key} or ${annotations.failoverIp.key}: set one of them`,
  },
  {
    names: [...ofBalancer.filter((name) => name !== 'move' && name !== 'moveOverlap'), 'takeOver'],
    applies: ({ guest }) => guest === true,
    text: 'for a guest: make the change on the load balancer itself',
  },
  {
    names: ['networkZone'],
    applies: (options) => Boolean(options.location),
    text: `beside a location: remove it, or set ${location.key} to "", which also cancels ${location.variable}`,
  },
  {
    names: ['certificateType', 'certificates', 'redirectHttp'],
    applies: (options) => options.protocol !== 'https',
    text: notHttps,
  },
  {
    names: managedOnly,
    applies: (_, { ports }) => !ports.some(({ options }) => options.protocol === 'https'),
    text: notHttps,
  },
  {
    names: managedOnly,
    applies: (_, { ports }) => !ports.some(hasManagedCertificate),
    text: `without a managed certificate: set ${certificateType.key} to managed, in lower case`,
  },
  {
    names: ['certificates'],
    applies: (options) => options.certificateType === 'managed',
    text: `beside a managed certificate: remove it, or ${certificateType.key} and ${certificateDomains.key}`,
  },
  {
    names: ['certificateType'],
    applies: (options) => options.certificateType === undefined && options.certificates !== undefined,
    text: `as it is written, beside ${certificates.key}: write exactly "managed", or remove it`,
  },
  {
    names: ['cookieName', 'cookieLifetime', 'idleTimeout', 'stickySessions'],
    applies: (options) => (options.protocol ?? 'tcp') === 'tcp',
    text: `on a TCP listener: set ${protocol.key} to http or https`,
  },
  {
    names: ['cookieName', 'cookieLifetime'],
    applies: ({ stickySessions }) => stickySessions === false,
    text: `without sticky sessions: set ${annotations.stickySessions.key} to "true"`,
  },
  {
    names: ['checkDomain', 'checkPath', 'checkStatusCodes', 'checkTls'],
    applies: (options, { service }) => checkProtocolOf(options, service) === 'tcp',
    text: `on a TCP check: set ${checkProtocol.key} to http`,
    reason: 'HealthCheckIgnored',
  },
  {
    names: ['checkPath', 'checkTls'],
    applies: (options, { service }) => checksHealthPort(options, service),
    text: `while ${annotations.localTraffic.key} checks kube-proxy: remove it, or set ${checkProtocol.key}`,
    reason: 'HealthCheckIgnored',
  },
  {
    names: ['disableIpv6', 'disablePrivateIngress'],
    applies: ({ hostname }) => hostname !== undefined,
    text: `beside ${annotations.hostname.key}, which replaces all addresses in the status`,
    isHarmless: true,
  },
  {
    names: ['disableIpv6'],
    applies: ({ disablePublicNetwork, guest }) => disablePublicNetwork === true && !guest,
    text: 'without a public interface',
    isHarmless: true,
  },
  {
    names: ['localTraffic'],
    applies: (_, { service }) => service.healthCheckNodePort === undefined,
    text: 'under externalTrafficPolicy Cluster: set that to Local',
  },
  {
    names: ['nodeSelector'],
    applies: ({ targetSelector }, { policy }) => targetSelector !== undefined && !policy.robotEnabled,
    text: `beside ${annotations.targetSelector.key}, except on Robot Nodes: remove one of them`,
  },
  {
    names: ['robotTargetFamily'],
    applies: (_, { policy }) => !policy.robotEnabled,
    text: 'without Robot: set ROBOT_ENABLED=true',
  },
];

const overridden: Cause = { text: 'where each port that it is for has its own, or is not TCP: remove it' };

/** The settings that have no effect. One for listeners must have none on any port. */
export function findUnused(combination: Combination): Map<Setting, Cause> {
  const { settings, options, ports } = combination;
  const byPort = new Map(settings.map((one) => [`${one.port ?? ''}.${one.name}`, one]));
  const inForce = ({ port, name: portName }: ServicePort, name: AnnotationName): Setting | undefined =>
    byPort.get(`${port}.${name}`) ?? byPort.get(`${portName ?? ''}.${name}`) ?? byPort.get(`.${name}`);
  const causeOf = (setting: Setting): Cause | undefined => {
    const { name } = setting;
    const ruleFor = (given: Options): Rule | undefined =>
      rules.find((rule) => rule.names.includes(name) && rule.applies(given, combination));
    if (annotations[name].scope !== 'listener') return ruleFor(options);
    const causes = ports.filter((port) => inForce(port, name) === setting).map((port) => ruleFor(port.options));
    return causes.includes(undefined) ? undefined : (causes[0] ?? overridden);
  };
  return new Map(
    settings.flatMap((setting) => {
      const cause = causeOf(setting);
      return cause ? [[setting, cause] as const] : [];
    }),
  );
}

/** One warning for each cause. A value that asks for nothing, such as "false", gets none. */
export function warnOfUnused(unused: Map<Setting, Cause>, { ports }: Combination): Problem[] {
  const groups = new Map<string, { reason: string; keys: string[] }>();
  for (const [{ key, value }, { text, reason = 'AnnotationIgnored', isHarmless }] of unused) {
    if (isHarmless || ([undefined, false, '', 'uploaded'] as unknown[]).includes(value)) continue;
    groups.set(text, { reason, keys: [...(groups.get(text)?.keys ?? []), key] });
  }
  const problems = [...groups].map(([text, { reason, keys }]) =>
    warning(reason, `${some(keys, 10)} ${keys.length > 1 ? 'have' : 'has'} no effect ${text}`),
  );
  if (ports.some(({ options }) => options.checkProtocol === 'https' && options.checkTls === false)) {
    const message = `${checkProtocol.key} is https, but ${checkTls.key} is false, which switches TLS off: remove one of them`;
    problems.push(warning('HealthCheckIgnored', message));
  }
  return problems;
}
