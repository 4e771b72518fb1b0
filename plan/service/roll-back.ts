// What all of a Service's rollouts share: their clock, and how a change that failed is undone and stays undone.
import { createHash } from 'node:crypto';
import { MINUTE } from '../../lib/time.js';
import { ANY_SERVICE } from '../pause.js';
import { blocked, type Problem } from '../problem.js';
import type { Clock } from '../rollout.js';
import { annotations, type Options } from './annotations.js';
import type { Change, SyncProgress } from './changes.js';
import { recordCondition, type AppliedRecord } from './record.js';
import type { Spec } from './spec.js';
import type { World } from './world.js';

const DEFAULT_TIMEOUT = 5 * MINUTE;

/** The Services behind one frontend, and the options that they agree on. */
interface Members {
  members: Spec[];
  options: Options;
}

/** A timeout of zero means: change without waiting. */
export function clockOf({ members, options }: Members, { now, pauses }: Pick<World, 'now' | 'pauses'>): Clock {
  const keys = [ANY_SERVICE, ...members.map(({ service }) => service.key)];
  const pauseEnds = keys.flatMap((key) => pauses?.endedAt?.get(key) ?? []);
  return { now, timeout: options.changeTimeout ?? DEFAULT_TIMEOUT, resumedAt: Math.max(0, ...pauseEnds) };
}

/**
 * A hash of all that is asked for. What was undone is tried again once it differs, so it must not change from one
 * release to the next.
 */
export function editOf({ members }: Pick<Members, 'members'>, world: Pick<World, 'policy' | 'network'>): string {
  const asked = [
    members.map(({ settings, service }) => [settings.filter(({ name }) => name !== 'paused'), service.ports]),
    world.policy.defaults,
    world.network?.id,
  ];
  return createHash('sha256').update(JSON.stringify(asked)).digest('hex').slice(0, 8);
}

/** `resync` asks for one more try, not for another after each roll-back of its pass. */
export function asksForRetry({ retryNow, nodesOnly, done }: SyncProgress): boolean {
  return retryNow && !nodesOnly && !done.some(({ kind }) => kind === 'rollBack');
}

/** The step that gives a change up. It only stores `changed` in the record: the plans after it put things back. */
export function rollBackStep(record: AppliedRecord, what: string, changed: Partial<AppliedRecord>): Change {
  // One edit may ask for several changes. If one took the other's place in the record, they would be retried in turns.
  const [earlier, latest] = [record.undone, changed.undone];
  const both = earlier && latest && { undone: { ...earlier, ...latest, why: `${earlier.why}. ${latest.why}` } };
  return { kind: 'rollBack', what, patch: { setConditions: [recordCondition({ ...record, ...changed, ...both })] } };
}

export function rolledBack(why: string): Problem {
  const force = `To change without waiting, set ${annotations.changeTimeout.key} to "0s"`;
  return blocked(
    'ChangeRolledBack',
    `${why}, so that was undone: mend it and send resync, or edit the Service. ${force}`,
  );
}
