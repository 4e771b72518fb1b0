// `lotse resources`.
import { some } from '../plan/problem.js';
import { totalPrice, type Resource } from '../plan/resources/inventory.js';
import { withInventory, type InventoryOptions } from './inventory.js';
import { perMonth, print, table, toSeconds } from './output.js';

export type ResourcesOptions = InventoryOptions;

export function resources(flags: string[], options: ResourcesOptions): Promise<number> {
  return withInventory(flags, options, ({ clusterId, currency, resources }) => {
    print({ clusterId, currency, resources, monthlyTotal: totalPrice(resources) }, options, () => [
      ...(resources.length > 0 ? [...resourceTable(resources), ''] : []),
      `Cluster ID: ${clusterId}`,
      ...totalLines(resources, currency),
    ]);
    return 0;
  });
}

export function resourceTable(resources: Resource[]): string[] {
  return table([
    ['KIND', 'ID', 'NAME', 'OWNER', 'STATUS', 'PER MONTH'],
    ...resources.map(({ kind, id, name, owners, status, keptUntil, monthlyPrice }) => [
      kind,
      String(id),
      name,
      some(owners) || '-',
      keptUntil ? `kept until ${toSeconds(keptUntil)}` : status,
      monthlyPrice?.net.toFixed(2) ?? '?',
    ]),
  ]);
}

function totalLines(resources: Resource[], currency?: string): string[] {
  const unused = resources.filter(({ status }) => status !== 'in use');
  const unpriced = resources.filter(({ monthlyPrice }) => !monthlyPrice).length;
  return [
    `Total: ${totalPrice(resources).net.toFixed(2)} ${perMonth(currency)}, at today's list prices.`,
    unpriced > 0 && `Not in the total, because Hetzner names no price: ${unpriced}.`,
    unused.length > 0 && `Kept or orphaned: ${totalPrice(unused).net.toFixed(2)} of that. See "lotse cleanup".`,
  ].filter((line) => line !== false);
}
