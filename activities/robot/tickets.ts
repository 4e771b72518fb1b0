// How a call to Robot becomes an activity of the `robot` workflow, and so a row of its timeline.
//
// The call itself waits here, in the memory of the process that wants it. Temporal carries only the number of its
// ticket, which is good once. So nothing that Temporal repeats can press a power button twice, and none of Temporal's
// clients can ask for a call or change Robot's answer.
import { randomUUID } from 'node:crypto';
import { pause, SECOND } from '../../lib/time.js';
import type { RobotTicket } from '../../workflows/messages.js';

/** How long a call waits for the workflow. */
const PATIENCE = 5 * SECOND;

/** Why a call that went out has failed. */
export interface CallFailure {
  code: string;
  message: string;
}

export class Tickets {
  private readonly open = new Map<string, () => Promise<CallFailure | undefined>>();

  constructor(private readonly sendToWorkflow: (ticket: RobotTicket) => Promise<void>) {}

  /**
   * A call that the workflow does not take up in time is made without it, for the Lease keeps Robot's limits either
   * way. A failover must not wait for a workflow that has stalled, or that another replica is running.
   */
  run<T>(summary: string, call: () => Promise<T>, failureOf: (result: T) => CallFailure | undefined): Promise<T> {
    const ticket = randomUUID();
    const patience = new AbortController();
    return new Promise((resolve) => {
      this.open.set(ticket, () => {
        patience.abort();
        const result = call();
        resolve(result);
        return result.then(failureOf);
      });
      void this.sendToWorkflow({ ticket, summary }).catch(() => patience.abort());
      // The caller hears of any error of the call through `result`.
      pause(PATIENCE, patience.signal)
        .then(() => this.redeem(ticket))
        .catch(() => undefined);
    });
  }

  /** Makes the call of this ticket, unless it has been made. */
  async redeem(ticket: string): Promise<CallFailure | undefined> {
    const call = this.open.get(ticket);
    this.open.delete(ticket);
    return call?.();
  }
}
