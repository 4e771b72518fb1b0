// Floating IPs and failover IPs as one thing: an address that Hetzner routes to one server at a time.
import type { FloatingIp } from '../../../hetzner/floating-ips.js';
import type { Labels } from '../../../hetzner/resources.js';
import type { Node, Service } from '../../../kube/objects.js';
import { quote } from '../../problem.js';
import { contains, isCidr, isIp, isIpv4 } from '../../syntax/ip.js';
import { parseProviderId } from '../../syntax/provider-id.js';
import { annotations } from '../annotations.js';
import { CLUSTER_LABEL } from '../labels.js';
import { asksForAddresses, type Spec } from '../spec.js';
import type { Address, AddressView } from '../world.js';
import { isEmpty, readAddressRecord, type AddressEntry, type Announcer } from './record.js';

export type Family = FloatingIp['family'];

/** Its status may show what is no load balancer's address, and so says nothing about whose project a token is for. */
export function showsAddresses(service: Service): boolean {
  return annotations.addressFollows.key in service.annotations || !isEmpty(readAddressRecord(service));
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

export function mayClaim({ service }: Spec, { addressNamespaces = ['*'] }: AddressView['policy']): boolean {
  return addressNamespaces.includes('*') || addressNamespaces.includes(service.namespace);
}

export function floatingAddresses({ addresses }: Pick<AddressView, 'addresses'>): Address[] {
  return addresses?.floatingIps.map((one) => ({ range: one.ip, holder: one.server, floatingIp: one })) ?? [];
}

export function failoverAddresses({ addresses }: Pick<AddressView, 'addresses'>): Address[] {
  return Array.isArray(addresses?.failoverIps) ? addresses.failoverIps : [];
}

export function addressOf(entry: AddressEntry, world: AddressView): Address | undefined {
  return [...floatingAddresses(world), ...failoverAddresses(world)].find((address) => isEntryOf(address, entry));
}

function isEntryOf({ range, floatingIp }: Address, entry: AddressEntry): boolean {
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

export function isOfOtherCluster(address: Address, { clusterId }: Pick<AddressView, 'clusterId'>): boolean {
  const cluster = labelsOf(address)[CLUSTER_LABEL];
  return cluster !== undefined && cluster !== clusterId;
}

/** The ID or number of a Node's server, if that is of the address's product. */
export function serverFor({ floatingIp }: Address, node: Node): number | undefined {
  const server = parseProviderId(node.providerId);
  return server?.kind === (floatingIp ? 'cloud' : 'robot') ? server.id : undefined;
}

/** Of two Nodes with one server, as after a rename, the one that works. */
export function nodeWith(
  server: number | undefined,
  address: Address,
  { nodes }: Pick<AddressView, 'nodes'>,
): Node | undefined {
  const found = server === undefined ? [] : nodes.filter((node) => serverFor(address, node) === server);
  return found.find(({ ready }) => ready) ?? found[0];
}

export function nameOf({ range, floatingIp }: Address): string {
  return floatingIp ? `Floating IP ${quote(floatingIp.name)} (${range})` : `failover IP ${range.replace(/\/32$/, '')}`;
}
