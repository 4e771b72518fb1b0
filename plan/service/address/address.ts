// Floating IPs and failover IPs as one thing: an address that Hetzner routes to one server at a time.
import type { FloatingIp } from '../../../hetzner/floating-ips.js';
import type { Labels } from '../../../hetzner/resources.js';
import type { Node, Service } from '../../../kube/objects.js';
import { annotations } from '../annotations.js';
import { CLUSTER_LABEL, CREATED_LABEL } from '../labels.js';
import type { Spec } from '../spec.js';
import type { World } from '../world.js';
import { quote, type Problem } from '../../problem.js';
import { contains, isCidr, isIp, isIpv4 } from '../../syntax/ip.js';
import { parseProviderId } from '../../syntax/provider-id.js';
import { isEmpty, readAddressRecord, type AddressEntry, type Announcer } from './record.js';

export { CREATED_LABEL };

export type Family = FloatingIp['family'];

export interface Address {
  /** An address, or a subnet that moves as a whole. */
  range: string;
  /** The ID of a Cloud server, or the number of a Robot server. */
  holder?: number;
  /** Absent for a failover IP. */
  floatingIp?: FloatingIp;
  /** A switch may be under way until then. */
  busyUntil?: number;
}

/** What has been read for the Services that use addresses. */
export interface AddressWorld {
  floatingIps: FloatingIp[];
  /** Whether Hetzner, asked by ID, said so. */
  isGone: (floatingIp: number) => boolean;
  failoverIps: Address[] | Problem;
  /** The name of the Node that the announcer has chosen, if any. */
  announcedOn: (announcer: Announcer, service: Service) => string | undefined | Problem;
  /** Why a Node serves nothing although Kubernetes may still call it Ready, such as "its server is off". */
  whyDown?: (node: Node) => string | undefined;
  /** The server to which an address is being assigned at this moment, by its range. */
  movingTo?: (range: string) => number | undefined;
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

/** Its status may show what is no load balancer's address, and so says nothing about whose project a token is for. */
export function showsAddresses(service: Service): boolean {
  return annotations.addressFollows.key in service.annotations || !isEmpty(readAddressRecord(service));
}

/** Whether it is known that the Service has no load balancer, and is to get none. */
export function hasOnlyAddresses(spec: Pick<Spec, 'service' | 'options' | 'record' | 'addressRecord'>): boolean {
  const { addresses, balancerReplacedAt } = spec.addressRecord;
  const hasBalancer = (spec.record.loadBalancer ?? balancerReplacedAt) !== undefined;
  return asksForAddresses(spec) && addresses.length > 0 && !hasBalancer;
}

export function usesFloatingIps({ service, options, addressRecord }: Spec): boolean {
  const isRecorded = addressRecord.addresses.some(({ floatingIp }) => floatingIp !== undefined);
  const isAskedFor = options.floatingIp !== undefined || annotations.floatingIp.key in service.annotations;
  return isAskedFor || isRecorded || addressRecord.creatingAt !== undefined;
}

export function usesFailoverIps({ options, addressRecord }: Spec): boolean {
  return options.failoverIp !== undefined || addressRecord.addresses.some(({ floatingIp }) => !floatingIp);
}

/** While its annotation is bad, or the addresses are on their way out, the last one holds. */
export function announcerOf(spec: Spec): Announcer | undefined {
  const isStated = asksForAddresses(spec) && !spec.invalid.includes('addressFollows');
  return isStated ? spec.options.addressFollows : spec.addressRecord.follows;
}

export function mayClaim({ service }: Spec, { addressNamespaces = ['*'] }: World['policy']): boolean {
  return addressNamespaces.includes('*') || addressNamespaces.includes(service.namespace);
}

export function floatingAddresses({ addresses }: World): Address[] {
  return addresses?.floatingIps.map((one) => ({ range: one.ip, holder: one.server, floatingIp: one })) ?? [];
}

export function failoverAddresses({ addresses }: World): Address[] {
  return Array.isArray(addresses?.failoverIps) ? addresses.failoverIps : [];
}

export function addressOf(entry: AddressEntry, world: World): Address | undefined {
  return [...floatingAddresses(world), ...failoverAddresses(world)].find((address) => isEntryOf(address, entry));
}

export function isEntryOf({ range, floatingIp }: Address, entry: AddressEntry): boolean {
  return entry.floatingIp === floatingIp?.id && contains(range, entry.ip);
}

export function entryOf({ addressRecord }: Spec, address: Address): AddressEntry | undefined {
  return addressRecord.addresses.find((entry) => isEntryOf(address, entry));
}

/** Whether an item of an annotation is its ID, its name, or an address within it. */
export function isNamedBy({ range, floatingIp }: Address, text: string): boolean {
  if (isIp(text) || isCidr(text)) return contains(range, text);
  return floatingIp !== undefined && [String(floatingIp.id), floatingIp.name].includes(text);
}

/** By the text too, for an annotation with a bad item may still mean this one. */
export function isNamedIn({ service, options }: Spec, address: Address): boolean {
  const name = address.floatingIp ? 'floatingIp' : 'failoverIp';
  const texts = [service.annotations[annotations[name].key]?.split(',') ?? [], options[name] ?? []].flat();
  return texts.some((text) => isNamedBy(address, text.trim()));
}

export function familyOf(ipOrRange: string): Family {
  return isIpv4(ipOrRange) ? 'ipv4' : 'ipv6';
}

export function labelsOf({ floatingIp }: Address): Labels {
  return floatingIp?.labels ?? {};
}

export function isOfOtherCluster(address: Address, { clusterId }: World): boolean {
  const cluster = labelsOf(address)[CLUSTER_LABEL];
  return cluster !== undefined && cluster !== clusterId;
}

/** The ID or number of a Node's server, if that is of the address's product. */
export function serverFor({ floatingIp }: Address, node: Node): number | undefined {
  const server = parseProviderId(node.providerId);
  return server?.kind === (floatingIp ? 'cloud' : 'robot') ? server.id : undefined;
}

/** Of two Nodes with one server, as after a rename, the one that works. */
export function nodeWith(server: number | undefined, address: Address, { nodes }: World): Node | undefined {
  const found = server === undefined ? [] : nodes.filter((node) => serverFor(address, node) === server);
  return found.find(({ ready }) => ready) ?? found[0];
}

export function nameOf({ range, floatingIp }: Address): string {
  return floatingIp ? `Floating IP ${quote(floatingIp.name)} (${range})` : `failover IP ${range.replace(/\/32$/, '')}`;
}
