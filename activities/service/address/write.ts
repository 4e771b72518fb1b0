// Makes one step on a Floating or failover IP.
import { createFloatingIp, writeFloatingIp, type FloatingIpChange } from '../../../hetzner/floating-ips.js';
import type { AddressChange } from '../../../plan/service/address/changes.js';
import type { Refusal } from '../../../plan/service/changes.js';
import type { Spec } from '../../../plan/service/spec.js';
import type { Step } from '../../../plan/step.js';
import type { Context } from '../../context.js';
import { announce, subjectOf } from '../../events.js';
import { Superseded } from '../../steps.js';
import type { Task } from '../../task.js';
import { switchFailoverIp } from './failover.js';
import { addressMemoryOf } from './memory.js';
import { addressMetrics } from './metrics.js';

/** Hetzner Cloud's refusals are thrown. Robot's are returned, for they come with a time to try again. */
export async function writeAddress(
  context: Context,
  task: Task,
  spec: Spec,
  step: Step<AddressChange>,
  isWanted: () => boolean,
): Promise<Refusal | undefined> {
  const { change } = step;
  if (change.kind !== 'assignAddress') return write(context, task, spec, step, isWanted);
  // Another address may have set out for the same Node since this step was planned.
  if (!isWanted()) throw new Superseded();
  const { movingTo } = addressMemoryOf(context.cluster);
  movingTo.set(change.address.range, change.server);
  return write(context, task, spec, step, isWanted).finally(() => movingTo.delete(change.address.range));
}

async function write(
  context: Context,
  task: Task,
  { service }: Spec,
  { change, description, audit }: Step<AddressChange>,
  isWanted: () => boolean,
): Promise<Refusal | undefined> {
  const project = context.project();
  const guard = (): void => {
    if (!isWanted()) throw new Superseded();
  };
  if (change.kind === 'createAddress') {
    await task.write(description, () => createFloatingIp(project, change.wanted, guard));
    return undefined;
  }

  const id = change.address.floatingIp;
  if (id !== undefined)
    await task.write(description, () => writeFloatingIp(project, requestFor(change, id), guard), audit);
  else if (change.kind === 'assignAddress') {
    const delivery = await switchFailoverIp(context, task, change, { description, audit, isWanted });
    if (!delivery) throw new Superseded();
    if (delivery.kind !== 'done')
      return { change, code: delivery.code ?? delivery.kind, message: delivery.cause, retryAt: delivery.retryAt };
  }
  if (change.kind === 'assignAddress') {
    addressMetrics.moves.inc({ product: id === undefined ? 'failover' : 'floating' });
    await announce(context, subjectOf('Service', service), 'AddressAssigned', description);
  }
  return undefined;
}

function requestFor(change: Exclude<AddressChange, { kind: 'createAddress' }>, id: number): FloatingIpChange {
  if (change.kind === 'assignAddress') return { kind: 'assign', id, server: change.server };
  if (change.kind === 'labelAddress') return { kind: 'relabel', id, labels: change.labels };
  return { kind: change.kind === 'unassignAddress' ? 'unassign' : 'delete', id };
}
