// Stands between Temporal and the activities. Any client of Temporal can pose as a workflow and run an activity with any
// input, so nothing that a plan rests on is taken from that input as it is:
//
// | What an activity gets                      | Comes from                                            |
// | ------------------------------------------ | ----------------------------------------------------- |
// | the object's name                          | the workflow's ID                                     |
// | the step to take                           | the input, if it has the seal of the report before it |
// | what the steps before it did or were denied | this process's memory                                 |
// | facts that must outlast the process        | the input's receipts, if their seals hold             |
// | the switches in `inputSchema`              | the input: they only choose what is looked at         |
import { ApplicationFailure, Context as ActivityContext } from '@temporalio/activity';
import { z } from 'zod';
import { MINUTE, monotonicNow } from '../lib/time.js';
import { parseWorkflowId } from '../lib/workflow-ids.js';
import type { Receipt, Report, StepRef, StepRequest } from './report.js';
import type { Seals } from './seals.js';

/** The fields of a report that go into its receipt, and come back as fields of later requests. */
const REMEMBERED = ['podRanges', 'targets', 'pendingCreates', 'switchedOff', 'robotMemory', 'hasSwept'];

/** A workflow takes a step as soon as it is offered, unless Temporal is down. */
const PROGRESS_KEPT_FOR = 10 * MINUTE;
/** How many of the steps that were made an Event names. */
const STEPS_TOLD = 10;

/** Names and namespaces as Kubernetes allows them, for they end up in URLs and selectors. */
const KEY = /^([a-z0-9][\w.-]*(\/[a-z0-9][\w.-]*)?)?$/i;

const sealed = z.looseObject({ seal: z.string() });
export const receiptsSchema = z
  .record(z.string(), z.object({ facts: z.record(z.string(), z.unknown()), seal: z.string() }))
  .catch({});

/** Every other field is dropped. */
const inputSchema = z.object({
  fresh: z.boolean().default(false),
  repeated: z.boolean().optional(),
  isNew: z.boolean().optional(),
  service: z.string().regex(KEY).optional(),
  nodesOnly: z.boolean().optional(),
  changed: z.boolean().optional(),
  ticket: z.string().optional(),
  cause: z.string().optional(),
  step: sealed.optional().catch(undefined),
  receipts: receiptsSchema,
});

/** What the activities of one sync hand on from step to step. */
type Progress = Pick<StepRequest, 'reading' | 'refusals'> & { made: StepRef[] };

type Activity = (request: never) => Promise<Report>;

export class Boundary {
  /** By the seal of the step that is to come next, oldest first. */
  private readonly progress = new Map<string, { progress: Progress; offeredAt: number }>();

  constructor(private readonly seals: Seals) {}

  /** Takes the activities of each kind, and returns all of them as the worker may offer them to Temporal. */
  guard(activities: object[]): object {
    const all = activities.flatMap((byName) => Object.entries(byName as Record<string, Activity>));
    return Object.fromEntries(all.map(([name, activity]) => [name, this.guardOne(activity)]));
  }

  private guardOne(activity: Activity): (input: unknown) => Promise<Report> {
    return async (input) => {
      const workflowId = ActivityContext.current().info.workflowExecution?.workflowId ?? '';
      const { request, progress } = this.admit(workflowId, input);
      const release = (report: Report): Report => this.release(workflowId, report, after(progress, request, report));
      try {
        return release(await activity(request as never));
      } catch (error) {
        // A failed activity carries its report as the details.
        if (!(error instanceof ApplicationFailure) || !error.details?.[0]) throw error;
        throw ApplicationFailure.nonRetryable(error.message, error.type, release(error.details[0] as Report));
      }
    };
  }

  private admit(workflowId: string, input: unknown): { request: StepRequest; progress: Progress } {
    const { key } = parseWorkflowId(workflowId);
    const parsed = inputSchema.safeParse(input);
    if (!parsed.success || !KEY.test(key))
      throw ApplicationFailure.nonRetryable('No workflow of Lotse has this ID, or gives this input', 'InvalidInput');

    const { step: asked, receipts, ...switches } = parsed.data;
    const step = this.genuineStep(workflowId, asked);
    const progress = step ? this.takeProgress(step) : { made: [] };
    const { made, reading, refusals } = progress;
    const genuine = Object.values(receipts).filter((receipt) => this.seals.isGenuine(workflowId, receipt));
    const request = {
      ...switches,
      ...factsOf(genuine),
      ...(key && { name: key, key }),
      hasOldReceipts: Object.values(receipts).some((receipt) => !this.seals.isCurrent(workflowId, receipt)),
      step,
      reading,
      refusals,
      repeats: made.filter(({ id }) => id === step?.id).length,
      done: made.filter((one, index) => index < STEPS_TOLD || one === made.find(({ kind }) => kind === one.kind)),
    };
    return { request, progress };
  }

  /** Without one, the activity only looks, and offers the plan's next step anew. */
  private genuineStep(workflowId: string, asked?: z.infer<typeof sealed>): StepRef | undefined {
    if (!asked) return undefined;
    const { seal, ...facts } = asked;
    return this.seals.isGenuine(workflowId, { facts, seal }) ? (asked as unknown as StepRef) : undefined;
  }

  private takeProgress({ seal = '' }: StepRef): Progress {
    for (const [oldest, { offeredAt }] of this.progress) {
      if (monotonicNow() - offeredAt < PROGRESS_KEPT_FOR) break;
      this.progress.delete(oldest);
    }
    const progress = this.progress.get(seal)?.progress;
    this.progress.delete(seal);
    // After a restart, the step is taken as if it were the first of its sync.
    return progress ?? { made: [] };
  }

  private release(workflowId: string, report: Report, progress: Progress): Report {
    const fields = Object.entries<unknown>({ ...report });
    const facts = fields.filter(([name, value]) => REMEMBERED.includes(name) && [value ?? []].flat().length > 0);
    const followUps = Object.entries(report.followUps ?? {}).map(([name, found]): [string, Report | null] => [
      name,
      found && this.release(workflowId, found, { made: [], reading: found.reading }),
    ]);
    return {
      ...(Object.fromEntries(fields.filter(([name]) => !REMEMBERED.includes(name))) as unknown as Report),
      reading: undefined,
      steps: report.steps?.slice(0, 1).map((step) => this.offer(workflowId, step, progress)),
      followUps: report.followUps && Object.fromEntries(followUps),
      receipt: facts.length > 0 ? this.seals.seal(workflowId, Object.fromEntries(facts)) : undefined,
      recordsSeal: report.records && this.seals.seal(workflowId, report.records).seal,
      endedAt: Date.now(),
    };
  }

  private offer(workflowId: string, step: StepRef, progress: Progress): StepRef {
    const { seal } = this.seals.seal(workflowId, step);
    this.progress.delete(seal);
    this.progress.set(seal, { progress, offeredAt: monotonicNow() });
    return { ...step, seal };
  }
}

/** A refused step is left out of later plans, with whatever needs it. The rest goes on. */
function after({ made, refusals = [] }: Progress, { step }: StepRequest, report: Report): Progress {
  return {
    made: step && report.made ? [...made, step] : made,
    refusals: report.refusal ? [...refusals, report.refusal] : refusals,
    reading: report.reading,
  };
}

/** A Node's workflow may hold several receipts with pod ranges and targets. Those lists add up. */
function factsOf(receipts: Receipt[]): Record<string, unknown> {
  const all: Record<string, unknown> = { podRanges: [] };
  for (const [name, value] of receipts.flatMap(({ facts }) => Object.entries<unknown>({ ...facts }))) {
    const earlier = all[name];
    all[name] = Array.isArray(earlier) ? [...new Set([earlier, value].flat())] : value;
  }
  return all;
}
