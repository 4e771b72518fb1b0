// The loop that every workflow runs: signals and timers make its syncs due, and it starts those that are.
import { allHandlersFinished, condition, continueAsNew, setHandler, workflowInfo } from '@temporalio/workflow';
import type { Report } from '../activities/report.js';
import { addCauses, RESYNC } from '../lib/causes.js';
import { parseWorkflowId } from '../lib/workflow-ids.js';
import { delaySignal, noteSignal, receiptsQuery, resyncSignal, statusQuery, wakeSignal } from './messages.js';
import type { Status, WakeUp } from './messages.js';
import {
  expire,
  finish,
  interrupt,
  isAtWork,
  isSettled,
  isUrgent,
  newSync,
  nextTimer,
  start,
  wake,
} from './schedule.js';
import type { SyncState, Trigger } from './schedule.js';
import { describeWait, show } from './show.js';
import type { LoopState } from './state.js';
import { madeNow, noteChanges, noteHealth, statusOf } from './status.js';
import { Sync } from './sync.js';

export { initialState, type LoopState } from './state.js';

/** Past this many events, a run continues as new once no sync is running. Until then its syncs go on as usual. */
const LONG_HISTORY = 500;
/** Past this many, it does not wait for that. The next run starts the interrupted syncs again, as after a crash. */
const MAX_HISTORY = 5000;

/** `argument` is what follows the first slash in the name of the sync, such as the Service of `targets/default/web`. */
type SyncFunction = (sync: Sync, argument?: string) => Promise<Report>;

/** A sync keeps one part of an object in order. Wake-ups go to `main`, and a report's `followUps` start the others. */
export type Syncs = { main: SyncFunction } & Partial<Record<string, SyncFunction>>;

/** What follows the type in the workflow's ID, such as the name of a Node. */
export function objectKey(): string {
  return parseWorkflowId(workflowInfo().workflowId).key;
}

/** Returns once the object is gone and nothing is left to do. */
export function runLoop(state: LoopState, syncs: Syncs): Promise<void> {
  return new Loop(state, syncs).run();
}

class Loop {
  private readonly running = new Set<Sync>();
  /** What an activity has seen on behalf of the syncs that it has just made due. */
  private readonly found = new Map<string, Report>();
  private bug?: Error;

  constructor(
    private readonly state: LoopState,
    private readonly functions: Syncs,
  ) {}

  async run(): Promise<void> {
    this.listen();
    show(this.status, false);
    for (;;) {
      await this.sleep();
      if (this.bug) throw this.bug;
      if (this.isOver) return;
      if (this.mustContinueAsNew) {
        this.updateAll(interrupt);
        return continueAsNew(this.state);
      }
      for (const [name, { schedule }] of Object.entries(this.state.syncs)) {
        if (schedule.is === 'due')
          this.runSync(name, schedule.trigger).catch((bug: unknown) => (this.bug = bug as Error));
      }
    }
  }

  /** Sleeps until there is something to do. One timer serves all syncs, and a workflow with no wait has none. */
  private async sleep(): Promise<void> {
    if (nextTimer(this.syncs) !== undefined) this.updateAll((sync) => expire(sync, Date.now()));
    const until = nextTimer(this.syncs);
    const hasNews = (): boolean =>
      this.syncs.some(({ schedule }) => schedule.is === 'due') ||
      nextTimer(this.syncs) !== until ||
      this.isOver ||
      this.mustContinueAsNew ||
      this.bug !== undefined;
    if (until === undefined || hasNews()) return condition(hasNews);
    const hasFired = !(await condition(hasNews, until - Date.now(), { summary: describeWait(this.status) }));
    if (hasFired) this.updateAll((sync) => expire(sync, until));
  }

  private async runSync(name: string, trigger: Trigger): Promise<void> {
    const { state } = this;
    const [kind = '', ...rest] = name.split('/');
    if (name === 'main') this.begin(trigger);
    const sync = new Sync(state, trigger, this.found.get(name));
    this.found.delete(name);
    this.update(name, (before) => start(before, trigger));

    this.running.add(sync);
    const report = (await this.functions[kind]?.(sync, rest.join('/') || undefined)) ?? { changes: [], problems: [] };
    this.running.delete(sync);

    this.update(name, (before) => finish(before, report, Date.now()));
    if (name === 'main') this.afterMain(report, trigger);
    for (const [other, found] of Object.entries(report.followUps ?? {})) this.wake(other, trigger, found);
    state.isSettled = this.syncs.every(isSettled);
    state.status.lastPassAt = new Date().toISOString();
    show(this.status, state.isSearchable);
  }

  private begin(trigger: Trigger): void {
    const { state } = this;
    // Work that is retried, or that goes on after a wait, keeps the causes that began it.
    const goesOn = trigger === 'timer' || !state.isSettled || this.syncs.some(({ waits }) => waits.length > 0);
    state.causes = addCauses(goesOn ? state.causes : [], state.newCauses.splice(0));
    if (trigger === 'resync') state.status.lastResyncAt = new Date().toISOString();
  }

  private afterMain({ absent, unfinished, problems, followUps = {} }: Report, trigger: Trigger): void {
    const { state } = this;
    const hasFailed = problems.some(({ severity }) => severity === 'failed');
    state.isAbsent = absent;
    if (hasFailed && state.hasTargetWork) this.wake('targets', 'change');
    state.hasTargetWork = false;
    if (unfinished) return;
    for (const [name, sync] of Object.entries(state.syncs)) {
      if (name === 'main' || name in followUps) continue;
      // `main` cannot know what a step under way will have done, such as add the target of a Node that has just left.
      if (isAtWork(sync)) this.wake(name, trigger);
      // Otherwise that sync has no work left, unless `main` has only failed once more and cannot tell.
      else if (!hasFailed || isUrgent(trigger)) Reflect.deleteProperty(state.syncs, name);
    }
  }

  private listen(): void {
    const { state } = this;
    setHandler(statusQuery, () => this.status);
    setHandler(receiptsQuery, () => state.receipts);
    setHandler(resyncSignal, () => {
      state.newCauses = addCauses(state.newCauses, [RESYNC]);
      this.wake('main', 'resync');
    });
    setHandler(wakeSignal, (wakeUp) => this.onWakeUp(wakeUp ?? {}));
    setHandler(noteSignal, (note) => {
      noteChanges(state, madeNow(textsIn(note?.changes)));
      noteHealth(state, note?.health);
      show(this.status, state.isSearchable);
    });
    setHandler(delaySignal, (delay) => {
      for (const { underWay } of this.running) {
        if (underWay && underWay.activityType === delay?.activityType && underWay.stepId === delay.stepId)
          [underWay.message] = textsIn([delay.message]);
      }
      show(this.status, state.isSearchable);
    });
  }

  private onWakeUp({ revision = this.state.revision, urgent, targetsDue, causes }: WakeUp): void {
    const { state } = this;
    const hasChanged = urgent === true || revision !== (state.revision ?? revision);
    state.revision = revision;
    state.newCauses = addCauses(state.newCauses, textsIn(causes));
    this.wake('main', hasChanged ? 'change' : 'drift');
    if (!targetsDue) return;
    if (state.syncs.main.schedule.is === 'backingOff') this.wake('targets', 'change');
    else state.hasTargetWork = true;
  }

  private wake(name: string, trigger: Trigger, found?: Report | null): void {
    this.update(name, (sync) => wake(sync, trigger));
    if (found && this.state.syncs[name]?.schedule.is === 'due') this.found.set(name, found);
  }

  private update(name: string, transition: (sync: SyncState) => SyncState): void {
    this.state.syncs[name] = transition(this.state.syncs[name] ?? newSync);
  }

  private updateAll(transition: (sync: SyncState) => SyncState): void {
    for (const name of Object.keys(this.state.syncs)) this.update(name, transition);
  }

  private get syncs(): SyncState[] {
    return Object.values(this.state.syncs);
  }

  private get status(): Status {
    const delays = [...this.running].flatMap(({ underWay }) => underWay?.message ?? []);
    return statusOf(this.state, delays);
  }

  private get isOver(): boolean {
    const isDone = (sync: SyncState): boolean => isSettled(sync) && sync.schedule.is === 'idle';
    return this.state.isAbsent === true && this.syncs.every(isDone) && allHandlersFinished();
  }

  private get mustContinueAsNew(): boolean {
    const { historyLength, continueAsNewSuggested } = workflowInfo();
    const isQuiet = this.running.size === 0 && allHandlersFinished();
    return historyLength > MAX_HISTORY || (isQuiet && (historyLength > LONG_HISTORY || continueAsNewSuggested));
  }
}

/** Anybody can send a signal, and one that made this code throw would stall the workflow. */
function textsIn(list: unknown): string[] {
  return Array.isArray(list) ? list.filter((item) => typeof item === 'string') : [];
}
