import { Child, type Launch } from './child.js';
import { waitFor } from './wait.js';

// Bounds the memory of a long chaos run.
const keptOutputLength = 32 * 1024 * 1024;
const stopTimeoutMs = 30_000;

/** A server that can be stopped, killed and started again. Its output is kept across runs. */
export class Daemon {
  private child: Child | undefined;
  private text = '';

  constructor(private readonly name: string) {}

  get running(): boolean {
    return this.child?.running ?? false;
  }

  get pid(): number | undefined {
    return this.running ? this.child?.pid : undefined;
  }

  /** Standard output and error, interleaved. */
  get output(): string {
    return this.text;
  }

  tail(lines = 40): string {
    return this.text.trimEnd().split('\n').slice(-lines).join('\n');
  }

  /** Sends a signal without waiting, such as SIGSTOP to freeze it. */
  signal(signal: NodeJS.Signals): void {
    this.child?.signal(signal);
  }

  /** Waits for the latest run to end, and gives its exit code: null after death by a signal or if it never ran. */
  async exited(): Promise<number | null> {
    return (await this.child?.exited) ?? null;
  }

  /** SIGTERM. Gives the exit code, and rejects if it had to be killed instead. */
  async stop(): Promise<number | null> {
    this.signal('SIGTERM');
    try {
      await waitFor(`${this.name} to obey SIGTERM`, () => !this.running, { timeoutMs: stopTimeoutMs, intervalMs: 10 });
    } finally {
      await this.kill();
    }
    return this.exited();
  }

  /** `kill -9`, of the program alone. What it leaves behind goes at the next start, or on `close`. */
  async kill(): Promise<void> {
    this.signal('SIGKILL');
    await this.exited();
  }

  async close(): Promise<void> {
    await this.child?.destroy();
  }

  protected async launch(launch: Launch): Promise<void> {
    if (this.running) throw new Error(`${this.name} is already running`);
    const previous = this.child?.destroy();
    this.child = new Child(launch, (text) => {
      this.text += text;
      if (this.text.length > 2 * keptOutputLength) this.text = this.text.slice(-keptOutputLength);
    });
    await previous;
  }

  /** Polls `isReady`, whose errors mean "not yet". Rejects with the end of the log if the program exits first. */
  protected async waitUntil(isReady: () => Promise<boolean>): Promise<void> {
    try {
      await waitFor('it', async () => {
        if (!this.running) throw new Error(`It exited with code ${String(await this.exited())}`);
        return isReady().catch(() => false);
      });
    } catch (cause) {
      throw new Error(`${this.name} did not get ready. ${(cause as Error).message}:\n${this.tail()}`, { cause });
    }
  }
}

/** A daemon whose command line is fixed, so that it comes back on the same port with the same data. */
export class Server extends Daemon {
  constructor(
    name: string,
    private readonly commandLine: Launch,
    private readonly isReady: () => Promise<boolean>,
  ) {
    super(name);
  }

  async start(): Promise<void> {
    await this.launch(this.commandLine);
    await this.waitUntil(this.isReady);
  }

  /** `kill -9`, then start. */
  async restart(): Promise<void> {
    await this.kill();
    await this.start();
  }
}
