type Step = () => unknown;

/** Undoes a start-up, last step first. */
export class Teardown {
  private readonly steps: Step[] = [];
  private done: Promise<void> | undefined;

  add(step: Step): void {
    this.steps.unshift(step);
  }

  /** Runs every step once, even if one fails. */
  readonly run = (): Promise<void> => (this.done ??= this.runSteps());

  private async runSteps(): Promise<void> {
    const errors: unknown[] = [];
    for (const step of this.steps) {
      try {
        await step();
      } catch (error) {
        errors.push(error);
      }
    }
    if (errors.length > 0) throw new AggregateError(errors, 'The teardown failed');
  }
}

/** Runs `start`, and undoes what it has done so far if it fails. */
export async function withTeardown<T>(start: (teardown: Teardown) => Promise<T>): Promise<T> {
  const teardown = new Teardown();
  try {
    return await start(teardown);
  } catch (error) {
    await teardown.run();
    throw error;
  }
}
