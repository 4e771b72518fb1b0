import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import type { Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';

export interface Launch {
  command: string;
  args: readonly string[];
  /** The whole environment: nothing is inherited. */
  env: NodeJS.ProcessEnv;
  cwd?: string;
  /** Only root may name another user and group. */
  uid?: number;
  gid?: number;
}

export interface Outcome {
  /** The exit code, or null after death by a signal. */
  code: number | null;
  stdout: string;
  stderr: string;
}

type OutputListener = (text: string, stream: 'stdout' | 'stderr') => void;

// Descriptor 3 is a pipe from this process, which the kernel closes however we end. A watchdog then kills the whole
// process group. The program replaces the shell, so signals and the exit code are its own.
const withWatchdog = '(read _ <&3; kill -9 0) >/dev/null 2>&1 & exec "$@" 3<&-';

/** One run of a program. Neither it nor what it starts can outlive this process. */
export class Child {
  /** Resolves with the exit code, or null after death by a signal, once the output has been read. */
  readonly exited: Promise<number | null>;
  private readonly process: ChildProcess;

  constructor({ command, args, ...options }: Launch, onOutput: OutputListener) {
    this.process = spawn('/bin/sh', ['-c', withWatchdog, 'sh', command, ...args], {
      ...options,
      detached: true,
      stdio: ['ignore', 'pipe', 'pipe', 'pipe'],
    });
    const drained = (['stdout', 'stderr'] as const).map((name) => {
      const stream = this.process[name] as Readable;
      return finished(stream.setEncoding('utf8').on('data', (text: string) => onOutput(text, name)));
    });
    this.exited = once(this.process, 'exit').then(async () => {
      // An orphan of the program can hold the pipes open.
      await Promise.race([Promise.allSettled(drained), sleep(1_000, undefined, { ref: false })]);
      return this.process.exitCode;
    });
  }

  get pid(): number | undefined {
    return this.process.pid;
  }

  get running(): boolean {
    return this.process.exitCode === null && this.process.signalCode === null;
  }

  /** Signals the program alone, so that a test can see what becomes of its children. */
  signal(signal: NodeJS.Signals): void {
    this.process.kill(signal);
  }

  /** Kills the program and all that it started. */
  async destroy(): Promise<void> {
    this.signal('SIGKILL');
    this.process.stdio[3]?.destroy();
    await this.exited;
  }
}

export async function runToEnd(launch: Launch, timeoutMs = 60_000): Promise<Outcome> {
  const output = { stdout: '', stderr: '' };
  const child = new Child(launch, (text, stream) => {
    output[stream] += text;
  });
  const timer = setTimeout(() => {
    output.stderr += `\nKilled after ${timeoutMs} ms`;
    child.signal('SIGKILL');
  }, timeoutMs);
  const code = await child.exited;
  clearTimeout(timer);
  await child.destroy();
  return { code, ...output };
}

/** For the servers that are written in Go. Memory is cheaper here than the time to collect garbage. */
export function goEnvironment(home: string): NodeJS.ProcessEnv {
  return { ...cleanEnvironment(home), GOGC: '400', GOMAXPROCS: process.env.GOMAXPROCS };
}

/** A child's environment starts from this, so it sees no credential, proxy or configuration file of the user's. */
export function cleanEnvironment(home: string): NodeJS.ProcessEnv {
  return { PATH: process.env.PATH, HOME: home, TMPDIR: home };
}
