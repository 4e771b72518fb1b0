import { setImmediate as nextTurn } from 'node:timers/promises';

/**
 * Runs one pass at a time. Everyone who asks before the next pass begins shares it, so an answer
 * always comes from a pass that began after the question.
 */
export class Batcher<Request, Result> {
  private next?: { requests: Request[]; result: Promise<Result> };
  private last: Promise<unknown> = Promise.resolve();

  constructor(private readonly pass: (requests: Request[]) => Promise<Result>) {}

  submit(request: Request): Promise<Result> {
    if (!this.next) {
      const requests: Request[] = [];
      const result = this.last.then(async () => {
        await nextTurn();
        this.next = undefined;
        return this.pass(requests);
      });
      this.next = { requests, result };
      this.last = result.catch(() => undefined);
    }
    this.next.requests.push(request);
    return this.next.result;
  }
}
