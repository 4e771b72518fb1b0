// A create whose reply never came may still arrive after its Service has gone. The workflow stays a while for that.
import { writeChange } from '../../hetzner/writes.js';
import { MINUTE, SECOND } from '../../lib/time.js';
import { serviceWorkflowId } from '../../lib/workflow-ids.js';
import { abandoned, pendingCreate, type PendingCreate } from '../../plan/service/load-balancer/abandoned.js';
import { OWNER_LABEL } from '../../plan/service/load-balancer/ownership.js';
import type { Spec } from '../../plan/service/spec.js';
import { generalPause, holding } from '../../plan/pause.js';
import { quote, type Problem } from '../../plan/problem.js';
import { stepFor, type Step } from '../../plan/step.js';
import type { Context } from '../context.js';
import { pausesOf } from '../pause.js';
import { notShown, refTo, Superseded } from '../steps.js';
import type { Task } from '../task.js';
import type { Observer } from './observe.js';
import type { ServiceReport, ServiceRequest } from './sync.js';

/** `at` is when its Service was last seen. */
export type PendingCreates = (PendingCreate & { at: number })[];

/** Far longer than any request is under way. A later arrival is reported as an orphan. */
const WATCH_FOR = 15 * MINUTE;

export function updatePending(before: PendingCreates = [], spec?: Spec): PendingCreates {
  const own = spec && pendingCreate(spec);
  return [...before.filter(({ owner }) => owner !== spec?.service.uid), ...(own ? [{ ...own, at: Date.now() }] : [])];
}

/** Goes on from a report without steps. */
export async function deleteAbandoned(
  context: Context,
  observer: Observer,
  { key, step: asked, repeats }: ServiceRequest,
  report: ServiceReport,
  task: Task,
): Promise<ServiceReport> {
  const { pendingCreates = [] } = report;
  const pending = pendingCreates.filter(({ owner }) => owner !== observer.spec(key)?.service.uid);
  if (pending.length === 0) return report;

  const project = context.project();
  await project.loadBalancers.search({
    label_selector: `${OWNER_LABEL} in (${pending.map(({ owner }) => owner).join(',')})`,
  });
  await context.cluster.id.get(0);
  const plan = (): Step<{ kind: 'deleteAbandoned'; id: number; name: string }>[] =>
    abandoned(observer.world, pending).map(({ id, name }) => {
      const description = `delete load balancer ${quote(name)}, which came after its Service had gone`;
      return stepFor(
        { kind: 'deleteAbandoned', id, name },
        { owner: serviceWorkflowId(key), description, removal: true },
      );
    });

  const pause = (): Problem | undefined => generalPause(pausesOf(context), 'deleteAbandoned');
  let made = report.made;
  const step = plan().find(({ id }) => id === asked?.id);
  if (step) {
    if (repeats) throw notShown();
    const { id, name } = step.change;
    const resource = { locks: [`name/${name}`, `id/${id}`], name: `load balancer ${quote(name)}` };
    await context.turns.take(task, resource, async () => {
      await project.loadBalancers.reload(id);
      await context.cluster.services.refresh();
      const isWanted = (): boolean => !pause() && plan().some((one) => one.id === step.id);
      const guard = (): void => {
        if (task.signal.aborted || !isWanted())
          throw new Superseded('A Service has come to use it, or Lotse is paused');
      };
      if (isWanted())
        await task.write(step.description, () => writeChange(project, { kind: 'delete', id, name }, guard));
      made = task.changes.length > 0;
    });
  }

  const age = Date.now() - Math.max(...pending.map(({ at }) => at));
  const steps = plan().slice(0, 1).map(refTo);
  const held = steps.length > 0 && pause();
  if (held) return { ...report, made, absent: false, problems: [holding(held, plan()), ...report.problems] };
  if (steps.length === 0 && age > WATCH_FOR)
    return { ...report, made, pendingCreates: pendingCreates.filter((one) => !pending.includes(one)) };
  const nextAt = Math.min(report.nextAt ?? Infinity, Date.now() + Math.max(age / 2, 2 * SECOND));
  return { ...report, made, steps, absent: false, nextAt };
}
