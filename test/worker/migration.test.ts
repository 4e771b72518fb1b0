// When the migration believes what a run of 0.2.0 says. test/e2e/upgrade.test.ts runs it on a real Temporal.
import { defaultPayloadConverter } from '@temporalio/client';
import { pino } from 'pino';
import { expect, test } from 'vitest';
import { Seals } from '../../activities/seals.js';
import { KubeError } from '../../kube/api.js';
import { migrateRuns } from '../../worker/migration.js';

const input = { payloads: [defaultPayloadConverter.toPayload({ podRanges: ['10.244.1.0/24'] })] };

/** A cluster with one run of 0.2.0. Its function starts Lotse there, and says whether the pod range was handed over. */
function clusterWith({ mayRead }: { mayRead: boolean }) {
  let uid: string | undefined;
  const lease = {
    read: async () => (mayRead ? { metadata: { uid }, spec: {} } : Promise.reject(new KubeError('forbidden', 403))),
    write: async () =>
      uid ? Promise.reject(new KubeError('exists', 409)) : { metadata: { uid: (uid = 'a') }, spec: {} },
  };
  return async ({ crashes = false } = {}) => {
    let receipts = {};
    const workflow = {
      list: () => [{ workflowId: 'node/w1' }],
      getHandle: () => ({
        describe: async () => ({ status: { name: 'RUNNING' } }),
        fetchHistory: async () => ({ events: [{ workflowExecutionStartedEventAttributes: { input } }] }),
      }),
      start: async (_: string, { args }: { args: { receipts: object }[] }) =>
        crashes ? Promise.reject(new Error('crash')) : ({ receipts } = args[0]!),
    };
    const client = { workflow, withDeadline: (_: number, call: () => unknown) => call() };
    const parts = {
      kinds: [{ type: 'node', summary: '' }],
      seals: new Seals(() => 'token'),
      lease,
      log: pino({ level: 'silent' }),
    };
    await migrateRuns(client as never, parts);
    return 'initializeNode' in receipts;
  };
}

test.for([true, false])('only the first start believes it, if the Lease may be read: %s', async (mayRead) => {
  const start = clusterWith({ mayRead });
  expect([await start(), await start()]).toEqual([true, false]);
});

test('a start that fails half way does not count as the first', async () => {
  const start = clusterWith({ mayRead: true });
  await expect(start({ crashes: true })).rejects.toThrow('crash');
  expect(await start()).toBe(true);
});
