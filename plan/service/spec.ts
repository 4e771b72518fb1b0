// What a Service asks for: its annotations and ports, parsed whole before anything is changed.
import type { Listener } from '../../hetzner/load-balancer.js';
import type { Service } from '../../kube/objects.js';
import { isEmpty, readAddressRecord, type AddressRecord } from './address/record.js';
import type { LoadBalancerPolicy } from '../policy.js';
import { blocked, warning, type Problem } from '../problem.js';
import { annotations, declared, LOTSE_PREFIX, type AnnotationName, type Options } from './annotations.js';
import { hasSwitched, readHandOver, type HandOverRecord } from './hand-over-record.js';
import { findUnused, hasManagedCertificate, warnOfUnused, type PortOptions } from './no-effect.js';
import { describeBadValue, readAnnotations, type Setting } from './read-annotations.js';
import { readRecord, type AppliedRecord } from './record.js';
import { settingsInLabels } from './wishes.js';

export const FINALIZER = 'service.kubernetes.io/load-balancer-cleanup';

export const SERVE_BY_ADDRESS = `serve the Service by ${annotations.floatingIp.key} or ${annotations.failoverIp.key}`;

/** Far more than any type has listeners for. */
export const MAX_PORTS = 1000;

export interface PortSpec {
  port: number;
  nodePort: number;
  /** The Service's options with this port's own on top. */
  options: Options;
}

export interface Spec {
  service: Service;
  /** The annotations that count, with those that a misspelt key keeps in force. */
  settings: Setting[];
  /** From annotations alone. */
  annotated: Options;
  /** With the operator's defaults beneath. */
  options: Options;
  /** The ports that can be served. */
  ports: PortSpec[];
  /** Annotations that matter, and whose value is bad or cannot be known. */
  invalid: AnnotationName[];
  /** Annotations that are absent, while a misspelt key asks for them. */
  misspelt: AnnotationName[];
  record: AppliedRecord;
  addressRecord: AddressRecord;
  handOver?: HandOverRecord;
  problems: Problem[];
}

export function wantsLoadBalancer(service: Service, policy: LoadBalancerPolicy): boolean {
  return service.type === 'LoadBalancer' && !service.deleting && (isOurClass(service, policy) || isAnnounced(service));
}

/** An announcer may need a class of its own, so such a Service is handled whatever its class. */
function isAnnounced({ annotations: given }: Service): boolean {
  const { addressFollows, floatingIp, failoverIp } = annotations;
  return addressFollows.key in given && (floatingIp.key in given || failoverIp.key in given);
}

/** Whether Lotse has anything to do for this Service, be it only to clean up. */
export function isHandled(service: Service, policy: LoadBalancerPolicy): boolean {
  if (wantsLoadBalancer(service, policy)) return true;
  const isLeaving = service.deleting || service.type !== 'LoadBalancer' || !!readAddressRecord(service).follows;
  // Other controllers use the same finalizer, so on a Service of theirs it is not ours to drop.
  const wasOurs = isOurClass(service, policy) || service.conditions.some(({ type }) => type.startsWith(LOTSE_PREFIX));
  return isLeaving && wasOurs && service.finalizers.includes(FINALIZER);
}

function isOurClass({ loadBalancerClass }: Service, { className, classOnly }: LoadBalancerPolicy): boolean {
  return loadBalancerClass === undefined ? !classOnly : loadBalancerClass === className;
}

const ADDRESS_KEYS = [annotations.floatingIp.key, annotations.failoverIp.key];

/** Also with a bad value. */
export function asksForAddresses({ service, options }: Pick<Spec, 'service' | 'options'>): boolean {
  return ADDRESS_KEYS.some((key) => key in service.annotations) || !!(options.floatingIp ?? options.failoverIp);
}

/** Whether it asks for any, or has any left to give up. Nothing is read for other Services. */
export function usesAddresses(spec: Spec): boolean {
  return asksForAddresses(spec) || !isEmpty(spec.addressRecord);
}

/** Whether it is known that the Service has no load balancer, and is to get none. */
export function hasOnlyAddresses(spec: Spec): boolean {
  return asksForAddresses(spec) && spec.addressRecord.addresses.length > 0 && recordedBalancers(spec).length === 0;
}

/** The IDs of the load balancers that the Service has on record. During a hand-over there may be several. */
export function recordedBalancers({ record, handOver }: Spec): number[] {
  return [record, ...(handOver?.others ?? [])].flatMap(({ loadBalancer }) => loadBalancer ?? []);
}

/** What Lotse has applied for the Service to this load balancer, if that is on record. */
export function recordAt({ record, handOver }: Spec, id: number): AppliedRecord | undefined {
  return record.loadBalancer === id ? record : handOver?.others.find(({ loadBalancer }) => loadBalancer === id);
}

/** Node ports are unique in a cluster, so a listener that forwards to one of the Service's is its own. */
export function forwardsTo({ service }: Spec, { port, destinationPort }: Listener): boolean {
  return service.ports.some((own) => own.port === port && own.nodePort === destinationPort);
}

export function isListenerOf(spec: Spec, listener: Listener): boolean {
  const { ports, nodePorts } = spec.record;
  const isOnRecord = listener.port in ports && (nodePorts?.includes(listener.destinationPort) ?? true);
  return isOnRecord || forwardsTo(spec, listener);
}

/** Creation times count whole seconds, so the name breaks a tie. */
export function byAge({ service: a }: Spec, { service: b }: Spec): number {
  return a.createdAt - b.createdAt || (a.key < b.key ? -1 : 1);
}

export function followsEndpoints({ service, options }: Spec): boolean {
  return options.localTraffic !== false && service.healthCheckNodePort !== undefined;
}

/** Whether a pod that moves may move a target or an address, or be the reason to try a listener edit again. */
export function needsEndpoints(spec: Spec): boolean {
  return (
    followsEndpoints(spec) ||
    spec.record.edits !== undefined ||
    (usesAddresses(spec) && spec.service.healthCheckNodePort !== undefined)
  );
}

export function defaultOptions({ defaults }: LoadBalancerPolicy): Options {
  const given = declared.filter(([, { key }]) => key in defaults);
  return Object.fromEntries(given.map(([name, { key, parser }]) => [name, parser.parse(defaults[key] ?? '')]));
}

export function parseSpec(service: Service, policy: LoadBalancerPolicy): Spec {
  const record = readRecord(service);
  const { settings, unreadable, misspelt, problems } = readAnnotations(service, record);
  const annotated = optionsFor(undefined, settings);
  const options = { ...defaultOptions(policy), ...annotated };
  const spec: Spec = {
    service,
    settings,
    annotated,
    options,
    ports: [],
    invalid: unreadable,
    misspelt,
    record,
    addressRecord: readAddressRecord(service),
    handOver: readHandOver(service),
    problems,
  };
  if (service.ports.length > MAX_PORTS) {
    const message = `The Service has ${service.ports.length} ports, so its listeners stay as they are: keep at most ${MAX_PORTS}`;
    problems.push(blocked('TooManyPorts', message));
    spec.invalid.push(...declared.filter(([, { scope }]) => scope === 'listener').map(([name]) => name));
  }

  const tcpPorts = service.ports
    .slice(0, MAX_PORTS)
    .filter(({ protocol }) => protocol === 'TCP')
    .map((port) => ({
      ...port,
      options: { ...options, ...optionsFor(port.name ?? '', settings), ...optionsFor(String(port.port), settings) },
    }));
  // kube-proxy serves an address on any port and protocol.
  const isBalanced = record.loadBalancer !== undefined && !hasSwitched(spec.handOver);
  spec.ports = usablePorts(service, tcpPorts, asksForAddresses(spec) && !isBalanced ? [] : problems);
  checkSettings(spec, tcpPorts, policy);
  return spec;
}

/** The good values for one port, by its number or name, or else for the Service. */
function optionsFor(port: string | undefined, settings: Setting[]): Options {
  const given = settings.filter((one) => one.port === port && one.value !== undefined);
  const options: Options = Object.fromEntries(given.map(({ name, value }) => [name, value]));
  // HCCM reads "Managed" as uploaded, and may be serving the listed certificates on that reading.
  const isInexact = given.some(({ name, text }) => name === 'certificateType' && text !== 'managed');
  if (port === undefined && options.certificates && isInexact) delete options.certificateType;
  return options;
}

/** Adds to `invalid` and `problems` what is bad, or has no effect. A bad value that has no effect only warns. */
function checkSettings(spec: Spec, ports: PortOptions[], policy: LoadBalancerPolicy): void {
  const { service, settings, options, invalid, problems } = spec;
  const reject = (name: AnnotationName, message: string): void => {
    invalid.push(name);
    problems.push(blocked('InvalidAnnotation', message));
  };
  const combination = { service, policy, settings, options, ports, hasOnlyAddresses: hasOnlyAddresses(spec) };
  const unused = findUnused(combination);
  for (const setting of settings.filter(({ value }) => value === undefined)) {
    const isHarmless = unused.has(setting) || annotations[setting.name].lenient;
    if (isHarmless) problems.push(warning('InvalidAnnotation', describeBadValue(setting)));
    else reject(setting.name, describeBadValue(setting));
  }
  // While "protocol" is bad, say, it is unknown whether the cookie's name has an effect.
  if (invalid.length === 0 && (ports.length > 0 || combination.hasOnlyAddresses))
    problems.push(...warnOfUnused(unused, combination));

  const { guest, shared, name, certificateDomains } = annotations;
  const ways = (['floatingIp', 'failoverIp', 'shared', 'guest'] as const).filter((way) => options[way]);
  if (ways[0] && ways.length > 1 && ways[0] !== 'shared')
    reject(ways[0], `${ways.map((way) => annotations[way].key).join(' and ')} exclude each other: keep one`);
  if (options.guest && options.shared) reject('guest', `${guest.key} and ${shared.key} exclude each other: remove one`);
  if (options.guest && !options.name) reject('guest', `${guest.key} needs ${name.key}: name the load balancer to use`);
  const lacksDomains = !options.certificateDomains?.length && !invalid.includes('certificateDomains');
  if (lacksDomains && spec.ports.some(hasManagedCertificate)) {
    reject('certificateDomains', `A managed certificate needs ${certificateDomains.key}: list its domains`);
  }
  if (asksForAddresses(spec)) return;
  if (mayHaveMeantPrivate(spec)) {
    const message = `No public load balancer is made, for the Service may have meant the annotation ${annotations.disablePublicNetwork.key}: correct the key, or remove it`;
    reject('disablePublicNetwork', message);
  }
  const emptyStatus = whyStatusWouldBeEmpty(spec);
  if (emptyStatus) reject('disablePrivateIngress', emptyStatus);
}

/** A Service that is served already is left as it is: HCCM ignored such a key too. */
function mayHaveMeantPrivate({ service, options, record, misspelt }: Spec): boolean {
  const { key } = annotations.disablePublicNetwork;
  const isInLabels = settingsInLabels(service).includes(key) && service.labels[key] !== 'false';
  const isNew = record.loadBalancer === undefined && service.ingress.length === 0;
  return isNew && !options.disablePublicNetwork && (misspelt.includes('disablePublicNetwork') || isInLabels);
}

function whyStatusWouldBeEmpty({ service, options, annotated }: Spec): string | undefined {
  const { hostname, disablePublicNetwork, disablePrivateIngress } = annotations;
  const pending = 'so the Service would have no address and stay <pending>';
  // HCCM publishes an empty host name as an empty entry. A Service that has one is served, and stays so.
  const isBlank = service.ingress.length > 0 && service.ingress.every((one) => !one.ip && !one.hostname);
  if (options.hostname === '' && !isBlank) return `${hostname.key} is empty, ${pending}: give a name, or remove it`;
  if (options.hostname !== undefined || options.guest) return undefined;
  if (!options.disablePublicNetwork || !options.disablePrivateIngress) return undefined;
  const [closed, hidden] = (['disablePublicNetwork', 'disablePrivateIngress'] as const).map((name) =>
    name in annotated ? annotations[name].key : annotations[name].variable,
  );
  return `${closed} and ${hidden} are both true, ${pending}: set ${disablePrivateIngress.key} or ${disablePublicNetwork.key} to "false", or set ${hostname.key}`;
}

function usablePorts(service: Service, tcpPorts: PortOptions[], problems: Problem[]): PortSpec[] {
  for (const { port, protocol, nodePort } of service.ports.slice(0, MAX_PORTS)) {
    if (protocol !== 'TCP') {
      const message = `Port ${port}/${protocol} is not served: Hetzner load balancers carry only TCP, so ${SERVE_BY_ADDRESS}`;
      problems.push(warning('UnsupportedProtocolConfigured', message));
    } else if (!nodePort) {
      const message = `Port ${port} is not served, for it has no node port: set allocateLoadBalancerNodePorts to true`;
      problems.push(blocked('NoNodePort', message));
    }
  }
  return tcpPorts.flatMap(({ port, nodePort, options }) => (nodePort ? { port, nodePort, options } : []));
}
