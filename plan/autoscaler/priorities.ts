// The configuration of the autoscaler's priority expander, which makes it try a pool's fallbacks in their order.
import { stringify } from 'yaml';
import { furtherGroups } from './fallback.js';
import type { Groups } from './pool.js';

/** The autoscaler looks for this name and this key in its own namespace. */
export const PRIORITIES_CONFIG_MAP = 'cluster-autoscaler-priority-expander';
export const PRIORITIES_KEY = 'priorities';

/** More than a pool may have fallbacks. */
const TOP_PRIORITY = 100;

export function hasFallbacks({ pools }: Groups): boolean {
  return pools.some((pool) => furtherGroups(pool).length > 0);
}

/** Every group is listed, because the expander passes over those that are not. */
export function prioritiesOf({ pools }: Groups): string {
  const patterns = new Map<number, string[]>();
  for (const pool of pools) {
    for (const [rank, { name }] of [pool, ...furtherGroups(pool)].entries()) {
      const priority = TOP_PRIORITY - rank;
      patterns.set(priority, [...(patterns.get(priority) ?? []), `^${name.replaceAll('.', '\\.')}$`].sort());
    }
  }
  return stringify(patterns);
}

export function priorityConfigMap(groups: Groups, namespace: string): object {
  const metadata = { name: PRIORITIES_CONFIG_MAP, namespace };
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { [PRIORITIES_KEY]: prioritiesOf(groups) } };
}
