// One run of a sync: an activity looks and names the plan's next step, the next activity takes that step and names the
// one after it, and so on. The order of the steps, and the phases of a rollout, are the planner's business.
import type { ActivityInput, Report, StepRef } from '../activities/report.js';
import { addCauses, UNKNOWN_CAUSE } from '../lib/causes.js';
import { runActivity, type ActivityName } from './activity.js';
import type { Delay } from './messages.js';
import type { Trigger } from './schedule.js';
import type { LoopState } from './state.js';
import { noteReport } from './status.js';

/** Others may keep making a step first, but a plan that never holds still must not keep a sync going. */
const MAX_STEPS_IN_VAIN = 100;

export class Sync {
  /** The activity that is under way, and what it waits for if it has said so. */
  underWay?: Omit<Delay, 'message'> & { message?: string };

  /** `found` is what another activity has seen on this sync's behalf, which saves it a look of its own. */
  constructor(
    private readonly state: LoopState,
    readonly trigger: Trigger,
    private readonly found?: Report,
  ) {}

  /** Takes steps until the plan has none left, and returns the last report. `summary` is the row of the first look. */
  async converge(activity: ActivityName, summary: string, input: Partial<ActivityInput> = {}): Promise<Report> {
    let report = this.found ?? (await this.run(activity, summary, input));
    for (let inVain = 0; report.steps?.[0]; inVain = report.made || report.refusal ? 0 : inVain + 1) {
      if (inVain > MAX_STEPS_IN_VAIN) return noProgress;
      const [step] = report.steps;
      report = await this.run(activity, step.summary, input, step);
    }
    return report;
  }

  private async run(activity: ActivityName, summary: string, more: object, step?: StepRef): Promise<Report> {
    const { state, trigger } = this;
    // An activity plans from the newest state, so it may act on a change that came after its sync began.
    const cause = addCauses(state.causes, state.newCauses).join('; ') || UNKNOWN_CAUSE;
    const { receipts } = state;
    const input: ActivityInput = { fresh: trigger === 'resync', repeated: trigger === 'timer', cause, step, receipts };

    this.underWay = { activityType: activity, stepId: step?.id };
    const report = await runActivity(activity, { ...input, ...more }, summary);
    this.underWay = undefined;
    noteReport(state, activity, report);
    return report;
  }
}

const noProgress: Report = {
  changes: [],
  problems: [
    { severity: 'failed', reason: 'NoProgress', message: 'The plan keeps changing before a step can be made' },
  ],
  unfinished: true,
};
