// What the API server would store after `kubectl apply`. Its own dry run would take the right to write.
import { createHash } from 'node:crypto';
import type { Service, ServicePort } from '../../kube/objects.js';
import { annotations } from '../service/annotations.js';
import { FINALIZER } from '../service/spec.js';
import { parseManifest, type Manifest, type ServiceManifest } from './manifests.js';

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
/** The top of the default range. The API server picks at random, so any free one can stand for its choice. */
const LAST_NODE_PORT = 32767;
/** Later than any that the cluster has. */
const FUTURE_VERSION = String(2n ** 64n);

type Spec = Manifest['spec'];

export interface Applied {
  services: Service[];
  /** What the API server would refuse. */
  errors: string[];
  warnings: string[];
}

export function applyManifests(manifests: ServiceManifest[], live: Service[], namespace: string, now: number): Applied {
  const result: Applied = { services: [], errors: [], warnings: [] };
  const cluster = new Map(live.map((service) => [service.key, service]));
  const files = new Map<string, string>();
  const nodePortOwners = new Map(live.flatMap((service) => nodePortsOf(service).map((port) => [port, service.key])));
  const allocate = allocator([...live, ...manifests.map(({ spec }) => spec)].flatMap(nodePortsOf));

  for (const manifest of manifests) {
    const { name, namespace: home = namespace } = manifest.metadata;
    const key = `${home}/${name}`;
    const before = cluster.get(key);
    const guessed: number[] = [];
    const guess = (): number => guessed[guessed.push(allocate()) - 1] ?? 0;
    // Of the Services that share a load balancer, the oldest has the say.
    const blank = newService(home, name, now + files.size);
    const after = stored(before ? withOthersEdits(manifest, before) : manifest, before ?? blank, guess);

    const twin = files.get(key);
    const refusal = twin ? `it is also in ${twin}: keep one` : refusalOf(after, before, nodePortOwners);
    if (refusal) result.errors.push(`${manifest.file}: Service ${key}: ${refusal}`);
    if (guessed.length > 0 && after.type === 'LoadBalancer') {
      result.warnings.push(`Service ${key} gets random node ports, which are shown as ${guessed.join(', ')}`);
    }
    files.set(key, manifest.file);
    for (const port of before ? nodePortsOf(before) : []) nodePortOwners.delete(port);
    for (const port of nodePortsOf(after)) nodePortOwners.set(port, key);
    result.services.push(after);
  }
  return result;
}

function allocator(used: number[]): () => number {
  const taken = new Set(used);
  let next = LAST_NODE_PORT;
  return () => {
    while (taken.has(next)) next--;
    return next--;
  };
}

function newService(namespace: string, name: string, createdAt: number): Service {
  const key = `${namespace}/${name}`;
  // The real UID is random. This one keeps the plan the same from run to run.
  const uid = createHash('sha256').update(key).digest('hex').slice(0, 32);
  const metadata = { key, namespace, name, uid, createdAt, resourceVersion: '', deleting: false, finalizers: [] };
  const empty = { labels: {}, annotations: {}, ports: [], sourceRanges: [], ingress: [], conditions: [] };
  return { ...metadata, ...empty, type: 'ClusterIP' };
}

/**
 * kubectl removes only what it applied last time, so what somebody added by hand stays. Without its note of that, as
 * under Helm, the manifest counts as the whole Service.
 */
function withOthersEdits(manifest: Manifest, live: Service): Manifest {
  const last = parseManifest(live.annotations[LAST_APPLIED] ?? '');
  if (!last) return manifest;
  const merged = <T extends object>(current: T, applied: object = {}, wanted: object = {}): T =>
    Object.fromEntries([
      ...Object.entries(current).filter(([key]) => !(key in applied)),
      ...Object.entries(wanted).filter(([, value]) => value !== undefined),
    ]) as T;
  const current: Spec = {
    type: live.type as Spec['type'],
    loadBalancerClass: live.loadBalancerClass,
    loadBalancerIP: live.loadBalancerIp,
    sessionAffinity: live.sessionAffinity as Spec['sessionAffinity'],
    loadBalancerSourceRanges: live.sourceRanges,
    externalTrafficPolicy: live.healthCheckNodePort ? 'Local' : 'Cluster',
  };
  const { ports: wanted = [] } = manifest.spec;
  const named = new Set([...wanted, ...(last.spec.ports ?? [])].map(({ port }) => port));
  const added = live.ports.filter(({ port }) => !named.has(port)) as typeof wanted;
  return {
    metadata: {
      ...manifest.metadata,
      labels: merged(live.labels, last.metadata.labels, manifest.metadata.labels),
      annotations: merged(live.annotations, last.metadata.annotations, manifest.metadata.annotations),
    },
    spec: { ...merged(current, last.spec, manifest.spec), ports: [...wanted, ...added] },
  };
}

/** With the API server's defaults, and the node ports that it keeps or hands out. */
function stored({ metadata, spec }: Manifest, before: Service, allocate: () => number): Service {
  const { type = 'ClusterIP', allocateLoadBalancerNodePorts = true } = spec;
  const isBalanced = type === 'LoadBalancer';
  const ports = (spec.ports ?? []).map(({ protocol = 'TCP', nodePort, ...port }) => ({
    ...port,
    protocol,
    nodePort: isBalanced || type === 'NodePort' ? nodePort || undefined : undefined,
  }));
  if (isBalanced || type === 'NodePort') keepNodePorts(ports, before.ports);
  if (isBalanced && allocateLoadBalancerNodePorts) for (const port of ports) port.nodePort ??= allocate();

  const given = withEmptyTexts(metadata.annotations);
  const isLocal = isBalanced && spec.externalTrafficPolicy === 'Local';
  // Services see one another as sharers only once Lotse has claimed them, which it would do first.
  const shares = isBalanced && annotations.shared.key in given;
  return {
    ...before,
    resourceVersion: FUTURE_VERSION,
    labels: withEmptyTexts(metadata.labels),
    annotations: given,
    finalizers: shares ? [...new Set([...before.finalizers, FINALIZER])] : before.finalizers,
    type,
    loadBalancerClass: isBalanced ? spec.loadBalancerClass : undefined,
    loadBalancerIp: spec.loadBalancerIP,
    sessionAffinity: spec.sessionAffinity ?? 'None',
    ports,
    sourceRanges: spec.loadBalancerSourceRanges ?? [],
    ipFamilies: spec.ipFamilyPolicy === 'RequireDualStack' ? ['IPv4', 'IPv6'] : (spec.ipFamilies ?? before.ipFamilies),
    healthCheckNodePort: isLocal ? spec.healthCheckNodePort || before.healthCheckNodePort || allocate() : undefined,
  };
}

/** The API server stores a key without a value as an empty text. */
function withEmptyTexts(entries: Record<string, string | null> = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(entries).map(([key, value]) => [key, value ?? '']));
}

/** A patch merges ports by their number. For the rest, the API server goes by their name. */
function keepNodePorts(ports: ServicePort[], before: ServicePort[]): void {
  const matches = [
    (a: ServicePort, b: ServicePort) => a.port === b.port && a.protocol === b.protocol,
    (a: ServicePort, b: ServicePort) => a.name === b.name,
  ];
  for (const isSame of matches) {
    const taken = new Set(ports.map(({ nodePort }) => nodePort));
    for (const port of ports) {
      port.nodePort ??= before.find((old) => isSame(old, port) && !taken.has(old.nodePort))?.nodePort;
    }
  }
}

function refusalOf(
  after: Service,
  before: Service | undefined,
  nodePortOwners: Map<number, string>,
): string | undefined {
  const { type, ports, loadBalancerClass } = after;
  if (type !== 'LoadBalancer') return undefined;
  if (before?.type === type && before.loadBalancerClass !== loadBalancerClass) {
    return 'spec.loadBalancerClass cannot change: restore it, or delete the Service first';
  }
  if (ports.length === 0) return 'spec.ports is empty: add a port';
  if (new Set(ports.map(({ port, protocol }) => `${port}/${protocol}`)).size < ports.length) {
    return 'spec.ports has a port twice: keep one';
  }
  if (ports.length > 1 && new Set(ports.flatMap(({ name }) => name ?? [])).size < ports.length) {
    return 'spec.ports has several ports: give each a name of its own';
  }
  const taken = nodePortsOf(after).find((port) => (nodePortOwners.get(port) ?? after.key) !== after.key);
  if (taken === undefined) return undefined;
  return `node port ${taken} belongs to Service ${nodePortOwners.get(taken)}: choose another, or leave it out`;
}

function nodePortsOf({ ports = [], healthCheckNodePort }: Service | Spec): number[] {
  return [...ports.map(({ nodePort }) => nodePort), healthCheckNodePort].flatMap((port) => port || []);
}
