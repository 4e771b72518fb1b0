import { setImmediate as nextTurn } from 'node:timers/promises';
import { awaitedBy, currentWork, runAs, soleObjectOf, type Work } from './work.js';

interface Batch<Request, Result> {
  requests: Request[];
  callers: Work[];
  result: Promise<Result>;
}

/**
 * Runs one batch at a time. Everyone who asks before the next batch begins shares it, so an answer always comes from
 * a run that began after the question.
 */
export class Batcher<Request, Result> {
  private next?: Batch<Request, Result>;
  private last: Promise<unknown> = Promise.resolve();

  constructor(private readonly run: (requests: Request[]) => Promise<Result>) {}

  submit(request: Request): Promise<Result> {
    this.next ??= this.openBatch();
    this.next.requests.push(request);
    this.next.callers.push(currentWork());
    return this.next.result;
  }

  private openBatch(): Batch<Request, Result> {
    const requests: Request[] = [];
    const callers: Work[] = [];
    const result = this.last.then(async () => {
      await nextTurn();
      this.next = undefined;
      // The callers of the next batch wait for this one too.
      const work = awaitedBy(() => [...callers, ...(this.next?.callers ?? [])], soleObjectOf(callers));
      return runAs(work, () => this.run(requests));
    });
    // A connection that the run opened keeps its context, which must not keep every earlier caller in memory.
    const forgetCallers = (): void => void callers.splice(0);
    this.last = result.then(forgetCallers, forgetCallers);
    return { requests, callers, result };
  }
}
