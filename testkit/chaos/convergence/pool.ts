// No server of the pool is leaked, out of date, left cordoned or left without its Node.
import type { Node } from '../../stack/index.js';
import { serversOfPool } from '../rules/pools.js';
import { compare, type State } from './state.js';

export function poolDifferences(state: State, nodes: Node[]): string[] {
  const { pool, living } = state.intent;
  const servers = serversOfPool(state);
  const serving = nodes.flatMap(({ metadata, spec }) =>
    metadata?.name?.startsWith('workers-') ? `${spec?.unschedulable ? 'cordoned ' : ''}Node ${metadata.name}` : [],
  );
  return [
    ...(servers.length === pool.min ? [] : [`The pool has ${servers.length} servers instead of ${pool.min}`]),
    ...servers.flatMap(({ id, name, image }) => {
      if (image?.id !== pool.image) return `Server ${name} is out of date`;
      return living.some(({ serverId }) => serverId === id) ? [] : `Server ${name} is no Node`;
    }),
    ...compare(
      'The pool',
      serving,
      servers.map(({ name }) => `Node ${name}`),
    ),
  ];
}
