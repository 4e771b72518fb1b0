// What becomes of a Node when its server's power changes, whoever has changed it.
import type { Node } from '../stack/index.js';
import type { Member } from './intent.js';
import { unless, type OperationContext } from './operations/operation.js';

export function followPower({
  stack: { sim },
  intent,
  random,
}: Pick<OperationContext, 'stack' | 'intent' | 'random'>): void {
  function turn(kind: Member['kind'], id: number, state: Member['server']): void {
    const member = intent.living.find((one) => one.kind === kind && one.serverId === id);
    if (!member) return;
    if (member.server === 'off') member.offUntil = Date.now();
    member.server = state;
    // One restart in three does not help.
    member.ready = state === 'running' && (intent.isCalm || member.pool !== undefined || !random.oneIn(3));
  }
  sim.servers.onStatus(({ id, status }) =>
    turn('cloud', id, status === 'running' || status === 'off' ? status : 'changing'),
  );
  sim.robot.onPower(({ server_number }, event) => turn('robot', server_number, event === 'off' ? 'off' : 'running'));
}

export function isReady({ status }: Node): boolean {
  return status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True') ?? false;
}

/** Plays the kubelets and the node controller. */
export async function reportReadiness({ stack, intent }: Pick<OperationContext, 'stack' | 'intent'>): Promise<void> {
  for (const { name, node, ready } of [...intent.members])
    if (node && isReady(node) !== ready) await unless(404, stack.kube.setReady(name, ready || 'Unknown'));
}
