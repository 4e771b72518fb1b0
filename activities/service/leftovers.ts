// Removes what has outlived its Service: a load balancer or Floating IP whose retention is over, and a load balancer
// whose create had no reply and arrived later. The workflow stays a while to watch for the latter.
import { writeFloatingIp } from '../../hetzner/floating-ips.js';
import { writeChange } from '../../hetzner/writes.js';
import { ANY_AGE, HOUR, isRecent, MINUTE, SECOND } from '../../lib/time.js';
import { serviceWorkflowId } from '../../lib/workflow-ids.js';
import { generalPause, holding } from '../../plan/pause.js';
import { quote, type Problem } from '../../plan/problem.js';
import { describeExpiry, planExpiries, type Leftover } from '../../plan/service/expired.js';
import { OWNER_LABEL } from '../../plan/service/labels.js';
import { abandoned, pendingCreate, type PendingCreate } from '../../plan/service/load-balancer/abandoned.js';
import type { Spec } from '../../plan/service/spec.js';
import type { World } from '../../plan/service/world.js';
import { stepFor, type Step } from '../../plan/step.js';
import type { Context } from '../context.js';
import { pausesOf } from '../pause.js';
import type { Report, StepRequest } from '../report.js';
import { notShown, refTo, Superseded } from '../steps.js';
import type { Task } from '../task.js';
import type { Observer } from './observe.js';

/** `at` is when its Service was last seen. */
export type PendingCreates = (PendingCreate & { at: number })[];

/** Far longer than any request is under way. A later arrival is reported as an orphan. */
const WATCH_FOR = 15 * MINUTE;

export function updatePending(before: PendingCreates = [], spec?: Spec): PendingCreates {
  const own = spec && pendingCreate(spec);
  const now = Date.now();
  // A client of Temporal could replay an old one, against a load balancer that has since served for a long time.
  const others = before.filter(({ owner, at }) => owner !== spec?.service.uid && isRecent(at, HOUR, now));
  return [...others, ...(own ? [{ ...own, at: now }] : [])];
}

/** Goes on from a report without steps. */
export async function removeLeftovers<R extends Report & { pendingCreates?: PendingCreates }>(
  context: Context,
  observer: Observer,
  { key, step: asked, repeats }: Pick<StepRequest, 'step' | 'repeats'> & { key: string },
  report: R,
  task: Task,
): Promise<R> {
  const { pendingCreates = [] } = report;
  const pending = pendingCreates.filter(({ owner }) => owner !== observer.spec(key)?.service.uid);
  const plan = (): Step<Leftover>[] => planLeftovers(key, pending, observer.world);
  if (pending.length === 0 && plan().length === 0) return report;

  if (pending.length > 0) {
    const owners = pending.map(({ owner }) => owner).join(',');
    await context.project().loadBalancers.search({ label_selector: `${OWNER_LABEL} in (${owners})` });
  }
  await context.cluster.id.get(ANY_AGE);

  const pause = (): Problem | undefined => generalPause(pausesOf(context), 'deleteAbandoned');
  let made = report.made;
  const step = plan().find(({ id }) => id === asked?.id);
  if (step) {
    if (repeats) throw notShown();
    await remove(context, task, step, () => !pause() && plan().some(({ id }) => id === step.id));
    made = task.changes.length > 0;
  }

  const steps = plan().slice(0, 1).map(refTo);
  const held = steps.length > 0 && pause();
  if (held) return { ...report, made, absent: false, problems: [holding(held, plan()), ...report.problems] };
  const age = Date.now() - Math.max(...pending.map(({ at }) => at));
  if (age > WATCH_FOR && steps.length === 0)
    return { ...report, made, pendingCreates: pendingCreates.filter((one) => !pending.includes(one)) };
  const nextAt = Math.min(report.nextAt ?? Infinity, Date.now() + Math.min(Math.max(age / 2, 2 * SECOND), WATCH_FOR));
  return { ...report, made, steps, absent: false, nextAt };
}

function planLeftovers(key: string, pending: PendingCreate[], world: World): Step<Leftover>[] {
  const toStep = (change: Leftover, description: string): Step<Leftover> =>
    stepFor(change, { owner: serviceWorkflowId(key), description, removal: true });
  const late = abandoned(world, pending).map(({ id, name }) =>
    toStep({ kind: 'delete', id, name }, `delete load balancer ${quote(name)}, which came after its Service had gone`),
  );
  const expiries = planExpiries(world).filter((expiry) => expiry.key === key);
  return [...late, ...expiries.map(({ change }) => toStep(change, describeExpiry(change)))];
}

/** Reads Hetzner and then Kubernetes afresh, and makes the step if it is still wanted. */
async function remove(context: Context, task: Task, step: Step<Leftover>, isWanted: () => boolean): Promise<void> {
  const { change, description } = step;
  const project = context.project();
  const guard = (): void => {
    if (task.signal.aborted || !isWanted()) throw new Superseded('A Service has come to use it, or Lotse is paused');
  };
  const { lock, name, reload, write } =
    'address' in change
      ? {
          lock: `address/${change.address.range}`,
          name: change.address.name,
          reload: () => project.floatingIps.reload(change.address.floatingIp),
          write: () => writeFloatingIp(project, { kind: 'delete', id: change.address.floatingIp }, guard),
        }
      : {
          lock: `id/${change.id}`,
          name: `load balancer ${change.id}`,
          reload: () => project.loadBalancers.reload(change.id),
          write: () => writeChange(project, change, guard),
        };
  await context.turns.take(task, { locks: [lock], name }, async () => {
    await reload();
    await context.cluster.services.refresh();
    if (isWanted()) await task.write(description, write);
  });
}
