// worker/main-thread.ts leans on how Temporal's SDK works inside, so a new version of the SDK must pass these.
import { fileURLToPath } from 'node:url';
import { promiseHooks } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { expect, onTestFinished, test, vi } from 'vitest';
import { startTemporal } from '../../testkit/stack/temporal.js';
import { hookOnlyWorkflowPromises, ON_MAIN_THREAD } from '../../worker/main-thread.js';

hookOnlyWorkflowPromises();

test("a hook sees a sandbox's own promises, and none of the process's", () => {
  const seen: unknown[] = [];
  const stop = promiseHooks.createHook({ init: (promise) => void seen.push(promise) });
  void Promise.resolve().then(() => undefined);
  const [root] = runInNewContext('const root = new Promise(() => {}); [root, root.then(() => {})]');
  stop();
  expect(seen.map((promise) => promise === root)).toEqual([true]);
});

test('a worker starts no thread, and a workflow still shows its call stack', async () => {
  const temporal = await startTemporal();
  onTestFinished(() => temporal.close());
  const onThread = vi.fn();
  process.on('worker', onThread);
  Runtime.install({ logger: new DefaultLogger('ERROR') });
  const connection = await NativeConnection.connect({ address: temporal.address });
  const codePath = fileURLToPath(new URL('../../dist/workflow-bundle.js', import.meta.url));
  const worker = await Worker.create({
    connection,
    taskQueue: 'test',
    workflowBundle: { codePath },
    ...ON_MAIN_THREAD,
  });

  // No worker takes its first activity, so the workflow waits there.
  const sweep = await temporal.client.workflow.start('sweep', { taskQueue: 'test', workflowId: 'sweep' });
  const callStack = await worker.runUntil(sweep.query('__stack_trace')).finally(() => connection.close());
  expect(callStack).toMatch(/workflows\/[\w/-]+\.ts:\d+/);
  expect(onThread).not.toHaveBeenCalled();
});
