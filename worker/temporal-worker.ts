import { fileURLToPath } from 'node:url';
import { NativeConnection, Runtime, Worker, type Logger as TemporalLogger, type LogLevel } from '@temporalio/worker';
import type { Logger } from 'pino';
import { ACTIVITY_SLOTS } from '../activities/slots.js';
import { messageOf } from '../lib/errors.js';
import { repeat, SECOND } from '../lib/time.js';
import { TASK_QUEUE } from '../lib/workflow-ids.js';
import { hookOnlyWorkflowPromises, ON_MAIN_THREAD } from './main-thread.js';
import type { TemporalSettings } from './settings/temporal.js';
import { until } from './until.js';

/** Keeps a Temporal worker running, whenever there is a server to run it against. */
export class TemporalWorker {
  private worker?: Worker;

  constructor(
    private readonly address: string,
    private readonly settings: TemporalSettings,
    private readonly activities: object,
    private readonly log: Logger,
  ) {}

  get isRunning(): boolean {
    return this.worker?.getState() === 'RUNNING';
  }

  async run(isReachable: () => boolean, stop: AbortSignal): Promise<void> {
    hookOnlyWorkflowPromises();
    Runtime.install({
      logger: forwardTo(this.log),
      shutdownSignals: [],
      // For them, the SDK would measure the machine's load ten times a second.
      workerHeartbeatInterval: 0,
      // To forward the native core's rare lines to `logger`, the SDK would wake up ten times a second.
      telemetryOptions: { logging: { filter: { core: 'WARN', other: 'ERROR' }, console: { format: 'json' } } },
    });
    stop.addEventListener('abort', () => {
      if (this.isRunning) this.worker?.shutdown();
    });
    await repeat(SECOND, stop, async () => {
      await until(isReachable, stop);
      if (stop.aborted) return;
      await this.runOnce(stop).catch((error: unknown) =>
        this.log.error({ error: messageOf(error) }, 'The Temporal worker failed'),
      );
    });
  }

  private async runOnce(stop: AbortSignal): Promise<void> {
    const connection = await NativeConnection.connect({ ...this.settings.connection, address: this.address });
    try {
      this.worker = await Worker.create({
        connection,
        namespace: this.settings.namespace,
        taskQueue: TASK_QUEUE,
        workflowBundle: { codePath: fileURLToPath(new URL('../workflow-bundle.js', import.meta.url)) },
        activities: this.activities,
        maxConcurrentActivityTaskExecutions: ACTIVITY_SLOTS,
        // A Node that joins has an activity for each load balancer, and these need not pass through the task queue.
        maxEagerActivityReservationsPerWorkflowTask: 50,
        // A run that the migration has missed ends, and the next wake-up or sweep starts a new one.
        workflowFailureErrorTypes: { '*': ['NondeterminismError'] },
        maxCachedWorkflows: 200,
        ...ON_MAIN_THREAD,
        // Few, because each poll that a frozen leader leaves open swallows a task of its successor's.
        maxConcurrentWorkflowTaskPolls: 5,
        // More would only keep the thread from the activities, and on a starved machine from their heartbeats.
        maxConcurrentWorkflowTaskExecutions: 10,
        maxConcurrentActivityTaskPolls: 2,
        // How long a workflow's next task waits for a worker that has died.
        stickyQueueScheduleToStartTimeout: '2 seconds',
        maxHeartbeatThrottleInterval: '2 seconds',
        shutdownGraceTime: '1 second',
        shutdownForceTime: '5 seconds',
      });
      const running = this.worker.run();
      if (stop.aborted) this.worker.shutdown();
      await running;
    } finally {
      await connection.close().catch(() => undefined);
    }
  }
}

/** Temporal's own lines, as pino JSON. What it calls information is routine, and so debug here. */
function forwardTo(parent: Logger): TemporalLogger {
  const logger = parent.child({ component: 'temporal' });
  const levels = { TRACE: 'trace', DEBUG: 'trace', INFO: 'debug', WARN: 'warn', ERROR: 'error' } as const;
  const log = (level: LogLevel, message: string, { error, ...meta }: Record<string, unknown> = {}): void => {
    logger[levels[level]]({ ...meta, taskToken: undefined, error: error && messageOf(error) }, message);
  };
  return {
    log,
    trace: (message, meta) => log('TRACE', message, meta),
    debug: (message, meta) => log('DEBUG', message, meta),
    info: (message, meta) => log('INFO', message, meta),
    warn: (message, meta) => log('WARN', message, meta),
    error: (message, meta) => log('ERROR', message, meta),
  };
}
