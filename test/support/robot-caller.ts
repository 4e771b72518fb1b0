// The `robot` workflow and its activities, with a caller that a test can steer. As a program it sends the commands given.
import { fileURLToPath } from 'node:url';
import { Client, Connection } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { pino } from 'pino';
import { ActivityRunner, type Workflows } from '../../activities/activity.js';
import { Boundary } from '../../activities/boundary.js';
import type { Context } from '../../activities/context.js';
import { RobotCaller } from '../../activities/robot/caller.js';
import { sendToRobot } from '../../activities/robot/command.js';
import { robotKind } from '../../activities/robot/kind.js';
import { ROBOT_LEASE } from '../../activities/robot/lease.js';
import { robotWorkflow } from '../../activities/robot/workflow-link.js';
import { Seals } from '../../activities/seals.js';
import { Task } from '../../activities/task.js';
import { RobotClient, type RobotCommand } from '../../hetzner/robot.js';
import { KubeApi } from '../../kube/api.js';
import { loadKubeConfig } from '../../kube/config.js';
import { Lease } from '../../kube/lease.js';
import { HOUR } from '../../lib/time.js';
import { noEvents } from '../../worker/observer.js';
import { robotEnv } from './robot.js';

export const callerProgram = fileURLToPath(import.meta.url);
const taskQueue = 'robot-caller';

export async function startCaller(site: { temporal: string; kubeconfig: string; robotUrl: string }) {
  const log = pino({ level: 'silent' });
  const client = new Client({ connection: Connection.lazy({ address: site.temporal }) });
  const api = new KubeApi(loadKubeConfig({ kubeconfig: site.kubeconfig }, {}));
  const seals = new Seals(() => 'token');
  const access = {
    client: new RobotClient(site.robotUrl),
    lease: new Lease(api, 'kube-system', ROBOT_LEASE),
    credentials: () => ({ user: robotEnv.ROBOT_USER, password: robotEnv.ROBOT_PASSWORD, fingerprint: 'ours' }),
    hour: HOUR,
    listInterval: HOUR,
  };
  const robot = new RobotCaller(access, robotWorkflow(client, seals), { log, events: noEvents });
  const cluster = { nodes: { all: [] } };
  const context = { log, robotCaller: robot, cluster, project: () => ({ transport: {} }) } as unknown as Context;
  const runner = new ActivityRunner(context, {
    tellDelay: () => Promise.resolve(),
    isSearchable: () => false,
  } as unknown as Workflows);

  Runtime.install({ logger: new DefaultLogger('ERROR'), shutdownSignals: [] });
  const connection = await NativeConnection.connect({ address: site.temporal });
  const worker = await Worker.create({
    connection,
    taskQueue,
    workflowBundle: { codePath: fileURLToPath(new URL('../../dist/workflow-bundle.js', import.meta.url)) },
    activities: new Boundary(seals).guard([robotKind.activities(context, runner, [])]),
    stickyQueueScheduleToStartTimeout: '2 seconds',
    maxHeartbeatThrottleInterval: '1 second',
  });
  const running = worker.run();
  const workflow = await client.workflow.start('robot', {
    workflowId: 'robot',
    taskQueue,
    workflowIdConflictPolicy: 'USE_EXISTING',
  });

  return {
    context,
    robot,
    workflow,
    async send(command: RobotCommand, { signal = new AbortController().signal, isWanted = () => true } = {}) {
      const task = new Task(log, signal, { id: 'task', attempt: 1, object: 'node/a', cause: 'a test', keep: () => {} });
      const delivery = await sendToRobot(context, task, command, { description: command.kind, isWanted });
      return { ...delivery, records: task.records, failure: task.failure?.code };
    },
    async stop() {
      await workflow.terminate();
      worker.shutdown();
      await running;
      await Promise.all([connection.close(), client.connection.close()]);
    },
  };
}

if (process.argv[1] === callerProgram) {
  const { site, commands } = JSON.parse(process.argv[2]!);
  const caller = await startCaller(site);
  await Promise.all(commands.map((command: RobotCommand) => caller.send(command)));
  await caller.stop();
}
