import { Counter, Gauge } from 'prom-client';
import { holdingsOf } from '../../../plan/service/address/health.js';
import { orphanedAddresses } from '../../../plan/service/address/release.js';
import type { World } from '../../../plan/service/world.js';

export const addressMetrics = {
  moves: new Counter({
    name: 'lotse_address_moves_total',
    help: 'Floating and failover IPs that Lotse has assigned to a Node.',
    labelNames: ['product'],
  }),
  held: new Gauge({
    name: 'lotse_address_held',
    help: "For each of a Service's Floating and failover IPs, 1 if its Node serves it and else 0, as of the last sweep.",
    labelNames: ['namespace', 'service', 'address', 'node'],
  }),
  orphans: new Gauge({
    name: 'lotse_orphaned_floating_ips',
    help: 'Floating IPs that this cluster bought and no Service uses.',
  }),
};

export function measureAddresses(world: World): void {
  addressMetrics.orphans.set(orphanedAddresses(world).length);
  addressMetrics.held.reset();
  for (const spec of world.specs) {
    const { namespace, name: service } = spec.service;
    for (const { ip, node = '', fault } of holdingsOf(spec, spec.addressRecord.addresses, world))
      addressMetrics.held.set({ namespace, service, address: ip, node }, fault ? 0 : 1);
  }
}
