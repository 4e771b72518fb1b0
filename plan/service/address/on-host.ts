// Which addresses a host must answer for, told from its Node and the Services alone.
import type { Node, Service } from '../../../kube/objects.js';
import { annotations } from '../annotations.js';
import { serverOf } from '../../node/marks.js';
import { selector, selects } from '../../syntax/labels.js';
import { parseProviderId } from '../../syntax/provider-id.js';
import { readAddressRecord } from './record.js';

/**
 * Only addresses that Lotse has accepted count, never those that an annotation merely asks for. Health plays no part:
 * a host must be prepared before an address arrives, and keeps one for which there is no better Node.
 */
export function addressesOnHost(node: Node, services: Service[]): string[] {
  const server = parseProviderId(node.providerId);
  const ips = services.flatMap((service) => {
    const { addresses, follows } = readAddressRecord(service);
    if (follows || addresses.length === 0) return [];
    const requirements = selector.parse(service.annotations[annotations.nodeSelector.key]?.trim() ?? '');
    const isSelected = serverOf(node) !== undefined && requirements !== undefined && selects(requirements, node.labels);
    return addresses
      .filter(({ floatingIp }) => server?.kind === (floatingIp === undefined ? 'robot' : 'cloud'))
      .filter((entry) => isSelected || entry.server === server?.id)
      .map(({ ip }) => ip);
  });
  return [...new Set(ips)].sort();
}
