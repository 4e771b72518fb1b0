// The changes that turn the current listeners into the wanted ones.
import type { Listener, LoadBalancer } from '../../../hetzner/load-balancer.js';
import { blocked, some, type Problem } from '../../problem.js';
import { annotations } from '../annotations.js';
import type { BalancerChange } from '../changes.js';
import type { ListenerUpdate } from './listener-settings.js';
import { takesPort80, type WantedListeners } from './ports.js';

/** The wanted listeners that the type has room for. Those that exist come first, so the choice is stable. */
export function fitListeners(
  { wanted, untouched, subjectPorts }: WantedListeners,
  current: Listener[],
  limit: number,
  problems: Problem[],
): ListenerUpdate[] {
  const exists = (port: number): boolean => current.some((listener) => listener.port === port);
  let room = limit - current.filter(({ port }) => wanted.has(port) || untouched.has(port)).length;
  const fitting = [...wanted.values()].filter(({ listener }) => exists(listener.port) || room-- > 0);
  const left = subjectPorts.filter(
    (port) => wanted.has(port) && !fitting.some(({ listener }) => listener.port === port),
  );
  if (left.length > 0) {
    const ports = left.length > 1 ? `Ports ${some(left.map(String))} are` : `Port ${left.join()} is`;
    const message = `${ports} not served, for the type allows ${limit} listeners: set a larger ${annotations.type.key}, or ${annotations.maxType.key}`;
    problems.push(blocked('MaxListenersReached', message));
  }
  return fitting;
}

/** Adds before it removes, unless the limit or port 80 forces the other order. */
export function listenerChanges(
  { id, listeners: current }: LoadBalancer,
  updates: ListenerUpdate[],
  untouched: Set<number>,
  limit: number,
): BalancerChange[] {
  const surplus = new Set(
    current.filter(({ port }) => !untouched.has(port) && !updates.some(({ listener }) => listener.port === port)),
  );
  const changes: BalancerChange[] = [];
  let count = current.length;
  const remove = (listener: Listener | undefined): void => {
    if (!listener) return;
    surplus.delete(listener);
    changes.push({ kind: 'removeListener', id, port: listener.port });
    count--;
  };

  // Whatever gives up port 80 goes before whatever takes it.
  const ordered = updates.toSorted((a, b) => Number(takesPort80(a.listener)) - Number(takesPort80(b.listener)));
  for (const { listener, differing } of ordered.filter((update) => update.differing.length > 0)) {
    if (takesPort80(listener)) remove([...surplus].find(takesPort80));
    if (current.some(({ port }) => port === listener.port)) {
      changes.push({ kind: 'updateListener', id, listener, fields: differing });
    } else {
      if (count >= limit) remove([...surplus][0]);
      changes.push({ kind: 'addListener', id, listener });
      count++;
    }
  }
  surplus.forEach(remove);
  return changes;
}
