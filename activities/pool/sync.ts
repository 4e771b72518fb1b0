// The activity `syncPool`: plans for one pool, makes the step that it was asked for if the plan still has it, and plans again.
import { ANY_AGE, monotonicNow } from '../../lib/time.js';
import { Locks } from '../../lib/locks.js';
import { holding } from '../../plan/pause.js';
import { describeChange, stepsFor, type Batch } from '../../plan/pool/change.js';
import { afterResync } from '../../plan/pool/edits.js';
import { forecast } from '../../plan/pool/forecast.js';
import { DRAINED_BY_ANNOTATION } from '../../plan/pool/marks.js';
import { driftWarnings, planPool } from '../../plan/pool/plan.js';
import { formatRecord, parseRecord, RECORDS_CONFIG_MAP, type PoolRecord } from '../../plan/pool/record.js';
import type { PoolPlan, Situation } from '../../plan/pool/situation.js';
import { summarize, type Problem } from '../../plan/problem.js';
import type { Step } from '../../plan/step.js';
import type { Clients, Context } from '../context.js';
import { announce, reportProblems } from '../events.js';
import { confirmProject, whyUnconfirmed } from '../project-check.js';
import { emptyReport, type Report, type StepRequest } from '../report.js';
import { refTo, Superseded } from '../steps.js';
import type { Task } from '../task.js';
import { applyChanges } from './apply.js';
import { forgetPool, healthOf, measurePool } from './health.js';
import { PoolObserver } from './observe.js';
import { named, pauseOf, readScript, readSources, subjectOfPools, type Sources } from './sources.js';

export interface PoolRequest extends StepRequest {
  name: string;
}

/** A rollout that ends, the next that starts and its order each take a round. */
const MAX_ROUNDS = 10;

/** Two pools of one entry must not both find that the other rolls no server. */
const turns = new Locks();

export async function syncPool(context: Context, request: PoolRequest, task: Task): Promise<Report> {
  const { name } = request;
  const policy = context.controllers.pools;
  if (!policy) return { ...emptyReport(), absent: true };
  const sources = await readSources(context, policy);
  const report = await syncWith(context, sources, request, task).catch((error: unknown): Report => ({
    changes: [],
    problems: [task.problemFrom('PoolSyncFailed', error)],
  }));

  const problems = named(name, summarize(report.problems));
  const subject = subjectOfPools(sources);
  for (const change of task.changes) await announce(context, subject, 'UpdatedPool', `Pool ${name}: ${change}`);
  // The steps between them have Events, so the waits of a rollout that goes well need none.
  await reportProblems(
    context,
    subject,
    problems.filter(({ wait, reason }) => !wait?.phase || reason === 'DrainHeldUp'),
  );
  if (report.absent) forgetPool(name);
  return { ...report, problems };
}

async function syncWith(context: Context, sources: Sources, request: PoolRequest, task: Task): Promise<Report> {
  const { name, fresh, step } = request;
  const { groups, problems, records } = sources;
  if (!groups) return { changes: [], problems, absent: !records.has(name) };
  const pause = pauseOf(context, sources, name);
  const pool = groups.pools.find((one) => one.name === name);
  if (!pool)
    return pause ? { changes: [], problems: [pause], absent: !records.has(name) } : letGo(context, sources, name, task);

  const observer = new PoolObserver(context, sources, groups, pool);
  const isResync = fresh && !step;
  const obstacles = await observer.prepare(isResync);
  if (obstacles.length > 0) return { changes: [], problems: obstacles, recheck: true };
  if (pause) {
    const { situation, problems } = await whilePaused(observer, pause, isResync ? monotonicNow() : ANY_AGE);
    return { changes: [], problems, health: healthOf(situation) };
  }
  // Under another project's token every member looks gone, and would be bought again there.
  if (!(await confirmProject(context))) return { changes: [], problems: [whyUnconfirmed(context)] };

  observer.script = await readScript(sources, pool);
  const record = await observer.resolveImages(observer.currentRecord(), monotonicNow());
  return new PoolSync(context, sources, observer, task, isResync ? afterResync(record) : record).run(request);
}

/** What the pool would do. The sweep shows the same, and neither stores anything. */
export async function whilePaused(
  observer: PoolObserver,
  pause: Problem,
  since: number,
): Promise<{ situation: Situation; problems: Problem[] }> {
  const situation = await observer.lookAhead(await observer.resolveImages(observer.currentRecord(), since));
  const { changes } = forecast(situation);
  const isHolding = changes.length > 0 || situation.record.rollout !== undefined || pause.suspends === true;
  measurePool(situation);
  return { situation, problems: [...(isHolding ? [holding(pause, changes)] : []), ...driftWarnings(situation)] };
}

/** A pool that has been taken out of the file keeps all its servers. Only Lotse's cordon and its record go. */
async function letGo({ cluster }: Clients, { objects, records }: Sources, name: string, task: Task): Promise<Report> {
  for (const node of cluster.nodes.all.filter(({ annotations }) => annotations[DRAINED_BY_ANNOTATION] === name)) {
    const patch = { cordoned: false, annotations: { [DRAINED_BY_ANNOTATION]: null } };
    await task.write(describeChange({ kind: 'uncordon', node: node.name }), () => cluster.patchNode(node, patch));
  }
  if (records.has(name))
    await task.write('forget the pool, and leave its servers', () =>
      objects.writeConfigMapKey(RECORDS_CONFIG_MAP, name, null),
    );
  return { ...emptyReport(), absent: true };
}

class PoolSync {
  private readonly notes = new Locks();

  constructor(
    private readonly context: Context,
    private readonly sources: Sources,
    private readonly observer: PoolObserver,
    private readonly task: Task,
    private record: PoolRecord,
  ) {}

  async run(request: PoolRequest): Promise<Report> {
    let look = await this.settle();
    const find = (): Step<Batch> | undefined => look.steps.find(({ id }) => id === request.step?.id);
    const destroyed = find()?.change.changes.flatMap((one) =>
      one.kind === 'deleteServer' || one.kind === 'rebuildServer' ? one.server.id : [],
    );
    if (destroyed?.length) {
      await this.observer.freshen(destroyed);
      look = await this.settle();
    }

    const step = find();
    if (step) {
      const { context, task, observer, note, guard } = this;
      await applyChanges({ context, task, observer, note, guard, situation: look.situation }, step.change.changes);
      observer.expire();
      look = await this.settle();
    }
    const { situation, plan, steps } = look;
    measurePool(situation);
    const made = step && this.task.changes.length > 0;
    return {
      changes: [],
      problems: plan.problems,
      steps: steps.slice(0, 1).map(refTo),
      made,
      recheck: plan.recheck,
      health: healthOf(situation),
    };
  }

  /** Stores the record and plans again, until the record holds still. */
  private async settle(): Promise<{ situation: Situation; plan: PoolPlan; steps: Step<Batch>[] }> {
    const { pool } = this.observer;
    return turns.hold([pool.group ?? pool.name], async () => {
      if (pool.group !== undefined) await this.readSiblings();
      for (let round = 0; round < MAX_ROUNDS; round++) {
        const situation = await this.observer.observe(this.record);
        const plan = planPool(situation);
        await this.note(() => plan.record);
        if (formatRecord(plan.record) === formatRecord(situation.record))
          return { situation, plan, steps: stepsFor(pool.name, plan.changes) };
      }
      throw new Error('The plan for the pool does not come to rest');
    });
  }

  private async readSiblings(): Promise<void> {
    for (const [name, record] of (await readSources(this.context, this.sources.policy)).records)
      if (name !== this.observer.pool.name) this.sources.records.set(name, record);
  }

  /** The creations of a batch note their outcomes side by side, and an older text must not overwrite a newer one. */
  private readonly note = (change: (record: PoolRecord) => PoolRecord): Promise<void> =>
    this.notes.hold(['record'], async () => {
      const { objects, records } = this.sources;
      const { name } = this.observer.pool;
      this.record = change(this.record);
      const [stored, text] = [records.get(name), formatRecord(this.record)];
      if (textOf(stored) === text) return;
      this.task.signal.throwIfAborted();
      // Replicas without leader election must not each store orders of their own.
      const isAsRead = (present?: string): boolean => textOf(parseRecord(present)) === textOf(stored);
      await objects.writeConfigMapKey(RECORDS_CONFIG_MAP, name, text, isAsRead);
      records.set(name, this.record);
    });

  private readonly guard = (): void => {
    if (this.task.signal.aborted || pauseOf(this.context, this.sources, this.observer.pool.name))
      throw new Superseded();
  };
}

function textOf(record: PoolRecord | undefined): string | undefined {
  return record && formatRecord(record);
}
