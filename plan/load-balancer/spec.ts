// What a Service asks for: its annotations and ports, parsed whole before anything is changed.
import { closest } from 'fastest-levenshtein';
import type { Service, ServicePort } from '../../kube/objects.js';
import type { LoadBalancerPolicy } from '../policy.js';
import { blocked, quote, warning, type Problem } from '../problem.js';
import {
  annotations,
  declared,
  HETZNER_PREFIX,
  LOTSE_PREFIX,
  type AnnotationName,
  type Options,
} from './annotations.js';
import { readRecord, type AppliedRecord } from './record.js';

export const FINALIZER = 'service.kubernetes.io/load-balancer-cleanup';
export const SOURCE_RANGES_ANNOTATION = 'service.beta.kubernetes.io/load-balancer-source-ranges';

export interface PortSpec {
  port: number;
  nodePort: number;
  /** The Service's options with this port's own on top. */
  options: Options;
}

export interface Spec {
  service: Service;
  /** From annotations alone. */
  annotated: Options;
  /** With the operator's defaults beneath. */
  options: Options;
  /** The ports that can be served. */
  ports: PortSpec[];
  /** Annotations whose value is bad. */
  invalid: AnnotationName[];
  record: AppliedRecord;
  problems: Problem[];
}

const byKey = new Map(declared.map(([name, { key }]) => [key, name]));
const perPort = new Map(
  declared
    .filter(([, { scope }]) => scope === 'listener')
    .map(([name, { key }]) => [key.slice(HETZNER_PREFIX.length), name]),
);

export function wantsLoadBalancer(service: Service, policy: LoadBalancerPolicy): boolean {
  return service.type === 'LoadBalancer' && !service.deleting && isOurClass(service, policy);
}

/** Whether Lotse has anything to do for this Service, be it only to clean up. */
export function isHandled(service: Service, policy: LoadBalancerPolicy): boolean {
  if (wantsLoadBalancer(service, policy)) return true;
  const isLeaving = service.deleting || service.type !== 'LoadBalancer';
  // Other controllers use the same finalizer, so on a Service of theirs it is not ours to drop.
  const wasOurs = isOurClass(service, policy) || service.conditions.some(({ type }) => type.startsWith(LOTSE_PREFIX));
  return isLeaving && wasOurs && service.finalizers.includes(FINALIZER);
}

function isOurClass({ loadBalancerClass }: Service, { className, classOnly }: LoadBalancerPolicy): boolean {
  return loadBalancerClass === undefined ? !classOnly : loadBalancerClass === className;
}

export function followsEndpoints({ service, options }: Spec): boolean {
  return options.localTraffic === true && service.healthCheckNodePort !== undefined;
}

export function defaultOptions({ defaults }: LoadBalancerPolicy): Options {
  const given = declared.filter(([, { key }]) => key in defaults);
  return Object.fromEntries(given.map(([name, { key, parser }]) => [name, parser.parse(defaults[key] ?? '')]));
}

export function parseSpec(service: Service, policy: LoadBalancerPolicy): Spec {
  const { annotated, overrides, invalid, problems } = parseAnnotations(service);
  const options = { ...defaultOptions(policy), ...annotated };
  const ports = usablePorts(service, options, problems).map(({ port, name, nodePort = 0 }) => ({
    port,
    nodePort,
    options: { ...options, ...overrides.get(name ?? ''), ...overrides.get(String(port)) },
  }));

  const reject = (name: AnnotationName, message: string): void => {
    invalid.push(name);
    problems.push(blocked('InvalidAnnotation', message));
  };
  const { guest, shared, name, certificateDomains } = annotations;
  if (options.guest && options.shared) reject('guest', `${guest.key} and ${shared.key} exclude each other: remove one`);
  if (options.guest && !options.name) reject('guest', `${guest.key} needs ${name.key}: name the load balancer to use`);
  const lacksDomains = !options.certificateDomains?.length && !invalid.includes('certificateDomains');
  if (lacksDomains && ports.some((port) => port.options.certificateType === 'managed')) {
    reject('certificateDomains', `A managed certificate needs ${certificateDomains.key}: list its domains`);
  }
  return { service, annotated, options, ports, invalid, record: readRecord(service), problems };
}

interface Parsed extends Pick<Spec, 'annotated' | 'invalid' | 'problems'> {
  /** By port number or name. */
  overrides: Map<string, Options>;
}

function parseAnnotations(service: Service): Parsed {
  const parsed: Parsed = { annotated: {}, overrides: new Map(), invalid: [], problems: [] };
  for (const [key, text] of Object.entries(service.annotations).sort()) {
    if (!key.startsWith(HETZNER_PREFIX) && !key.startsWith(LOTSE_PREFIX)) continue;
    const [, port, setting = ''] = /^lotse\/port\.([^.]+)\.(.*)$/.exec(key) ?? [];
    const name = port === undefined ? byKey.get(key) : perPort.get(setting);
    if (name === undefined) {
      const nearest =
        port === undefined ? nearestKey(key) : `lotse/port.${port}.${closest(setting, [...perPort.keys()])}`;
      parsed.problems.push(
        warning('UnknownAnnotation', `${key} is unknown and has no effect: did you mean ${nearest}?`),
      );
      continue;
    }
    if (port !== undefined && !service.ports.some((known) => [known.name, String(known.port)].includes(port))) {
      parsed.problems.push(warning('UnknownAnnotation', `${key} has no effect: the Service has no port ${port}`));
      continue;
    }

    const { parser, lenient } = annotations[name];
    const value = parser.parse(text.trim());
    if (value === undefined) {
      const message = `${key} is ${quote(text)}: it must be ${parser.accepts}`;
      parsed.problems.push((lenient ? warning : blocked)('InvalidAnnotation', message));
      if (!lenient) parsed.invalid.push(name);
    } else if (port === undefined) Object.assign(parsed.annotated, { [name]: value });
    else parsed.overrides.set(port, { ...parsed.overrides.get(port), [name]: value });
  }

  // HCCM reads "Managed" as uploaded, and may be serving the listed certificates on that reading.
  if (parsed.annotated.certificates && service.annotations[annotations.certificateType.key] !== 'managed') {
    delete parsed.annotated.certificateType;
  }
  return parsed;
}

function nearestKey(key: string): string {
  const keys = [...byKey.keys()];
  // A name cut short, such as "algorithm", is far from its own by edit distance.
  return keys.find((known) => known.startsWith(`${key}-`)) ?? closest(key, keys);
}

function usablePorts(service: Service, options: Options, problems: Problem[]): ServicePort[] {
  const ranges = [...service.sourceRanges, ...(service.annotations[SOURCE_RANGES_ANNOTATION]?.split(',') ?? [])];
  if (ranges.some((range) => range.trim() !== '') && !ranges.some((range) => range.trim() === '0.0.0.0/0')) {
    const fact = 'Hetzner cannot enforce loadBalancerSourceRanges';
    // On a load balancer that is not its own, a Service cannot be sure of the public interface.
    const isPrivate = options.disablePublicNetwork && !options.guest && !options.shared;
    if (options.strictSourceRanges && !isPrivate) {
      const message = `${fact}, so no public listener is made: remove the ranges, or set ${annotations.strictSourceRanges.key} to "false"`;
      problems.push(blocked('SourceRangesRefused', message));
      return [];
    }
    const message = `${fact}, so every source can connect: filter in the ingress controller or the application`;
    problems.push(warning('SourceRangesNotEnforced', message));
  }

  return service.ports.filter(({ port, protocol, nodePort }) => {
    if (protocol !== 'TCP') {
      const message = `Port ${port}/${protocol} is not served: Hetzner load balancers carry only TCP, so expose it another way`;
      problems.push(warning('UnsupportedProtocolConfigured', message));
    } else if (!nodePort) {
      const message = `Port ${port} is not served, for it has no node port: set allocateLoadBalancerNodePorts to true`;
      problems.push(blocked('NoNodePort', message));
    }
    return protocol === 'TCP' && Boolean(nodePort);
  });
}
