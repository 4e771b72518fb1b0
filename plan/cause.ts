// Says what has changed in an object, for `lotse history`. It names only what Lotse reads, which holds no secret.
import { isDeepStrictEqual } from 'node:util';
import type { EndpointSlice, Node, Service } from '../kube/objects.js';
import { isMeantForUs, keysLike } from './service/keys.js';
import { SOURCE_RANGES_ANNOTATION } from './service/source-ranges.js';
import { FINALIZER } from './service/spec.js';
import {
  EXTERNAL_IPV6_ANNOTATION,
  hasTaint,
  isUninitialized,
  NODE_IP_ANNOTATION,
  SCALE_DOWN_TAINT,
  SERVER_ANNOTATION,
} from './node/marks.js';
import { quote, some } from './problem.js';

type Texts = Partial<Record<string, string>>;

const MOST_TOLD = 4;
const NODE_ANNOTATIONS = [NODE_IP_ANNOTATION, EXTERNAL_IPV6_ANNOTATION, SERVER_ANNOTATION];

/** Such as "Node w3 lost the label edge". One of the two is absent if the Node came or went. */
export function nodeCause(before: Node | undefined, after: Node | undefined): string {
  const subject = `Node ${(after ?? before)?.name}`;
  if (!after) return `${subject} was deleted`;
  if (before?.uid !== after.uid) return `${subject} ${before ? 'was created anew' : 'joined'}`;

  const labels = differingKeys(before.labels, after.labels).map((key) => {
    const [old, value] = [before.labels[key], after.labels[key]];
    if (value === undefined) return `lost the label ${key}`;
    if (old === undefined) return `got the label ${value ? `${key}=${value}` : key}`;
    return `had its label ${key} changed from ${shown(old)} to ${shown(value)}`;
  });
  const annotations = differingKeys(before.annotations, after.annotations)
    .filter((key) => NODE_ANNOTATIONS.includes(key))
    .map((key) => `had its annotation ${key} ${edit(before.annotations[key], after.annotations[key], '')}`);
  const isScalingDown = hasTaint(after, SCALE_DOWN_TAINT);
  const addresses = ({ addresses }: Node): string[] => addresses.map(({ address }) => address);
  const newAddresses = addresses(after).filter((address) => !addresses(before).includes(address));
  const told = summary([
    before.deleting !== after.deleting && 'is being deleted',
    before.ready !== after.ready && (after.ready ? 'became Ready' : 'is no longer Ready'),
    !before.cordoned !== !after.cordoned && (after.cordoned ? 'was cordoned' : 'was uncordoned'),
    !before.isShuttingDown && after.isShuttingDown === true && 'is shutting down',
    hasTaint(before, SCALE_DOWN_TAINT) !== isScalingDown &&
      `${isScalingDown ? 'got' : 'lost'} the taint ${SCALE_DOWN_TAINT}`,
    !isUninitialized(before) && isUninitialized(after) && 'was tainted as uninitialised again',
    before.providerId !== after.providerId && `got the provider ID ${shown(after.providerId ?? '')}`,
    !isDeepStrictEqual(before.podCidrs, after.podCidrs) && `got the pod range ${after.podCidrs.join(' and ')}`,
    newAddresses.length > 0 && `reported the address ${some(newAddresses.map(shown))}`,
    ...labels,
    ...annotations,
  ]);
  return `${subject} ${told || 'changed'}`;
}

/** Such as "annotation lotse/retain changed from true to false". */
export function serviceCause(before: Service | undefined, after: Service | undefined): string {
  const subject = `Service ${(after ?? before)?.key}`;
  if (!after || after.deleting) return `${subject} was deleted`;
  if (before?.uid !== after.uid) return `${subject} was created${before ? ' anew' : ''}`;

  const [oldFields, fields] = [fieldsOf(before), fieldsOf(after)];
  const annotations = differingKeys(before.annotations, after.annotations)
    .filter((key) => isMeantForUs(key) || key === SOURCE_RANGES_ANNOTATION)
    .map((key) => {
      // Nobody knows what the value of an unknown key is, so it stays out.
      const isKnown = key === SOURCE_RANGES_ANNOTATION || keysLike(key).includes(key);
      return `annotation ${key} ${isKnown ? edit(before.annotations[key], after.annotations[key]) : 'was edited'}`;
    });
  const told = summary([
    ...differingKeys(oldFields, fields).map((name) => `${name} ${edit(oldFields[name], fields[name])}`),
    ...annotations,
    before.finalizers.includes(FINALIZER) && !after.finalizers.includes(FINALIZER) && 'the finalizer was removed',
  ]);
  return told || `${subject} changed`;
}

/** Such as "Service default/web got a ready pod on w2". */
export function podsCause(before: EndpointSlice | undefined, after: EndpointSlice | undefined): string {
  const only = (one?: EndpointSlice, other?: EndpointSlice): string =>
    some(one?.readyNodes.filter((name) => !other?.readyNodes.includes(name)) ?? []);
  const [came, went] = [only(after, before), only(before, after)];
  const told = summary([came && `got a ready pod on ${came}`, went && `lost a ready pod on ${went}`]);
  return `Service ${(after ?? before)?.service} ${told || 'had its pods replaced or stopped'}`;
}

function fieldsOf({ type, loadBalancerClass, ports, sourceRanges, healthCheckNodePort }: Service): Texts {
  const portTexts = ports.map(({ name, port, nodePort, protocol }) =>
    [name && `${name}=`, port, nodePort && `:${nodePort}`, `/${protocol}`].join(''),
  );
  return {
    type,
    loadBalancerClass,
    ports: portTexts.join(),
    loadBalancerSourceRanges: sourceRanges.join() || undefined,
    externalTrafficPolicy: healthCheckNodePort === undefined ? 'Cluster' : 'Local',
  };
}

function differingKeys(before: Texts, after: Texts): string[] {
  return Object.keys({ ...before, ...after }).filter((key) => before[key] !== after[key]);
}

function edit(old: string | undefined, value: string | undefined, verb = 'was '): string {
  if (value === undefined) return `${verb}removed`;
  return old === undefined ? `${verb}set to ${shown(value)}` : `changed from ${shown(old)} to ${shown(value)}`;
}

function shown(value: string): string {
  return /^[\w.,:/=-]{1,120}$/.test(value) ? value : quote(value);
}

function summary(parts: (string | false)[]): string {
  const told = parts.flatMap((part) => part || []);
  return some(told, MOST_TOLD);
}
