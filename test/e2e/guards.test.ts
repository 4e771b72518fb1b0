// What keeps a process from working where or when it must not, all under HCCM's ClusterRole.
import { Agent } from 'node:https';
import axios from 'axios';
import { pino } from 'pino';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { KubeApi } from '../../kube/api.js';
import { loadKubeConfig } from '../../kube/config.js';
import { Events } from '../../kube/events.js';
import { Lease } from '../../kube/lease.js';
import { pause } from '../../lib/time.js';
import { RUN_FORMAT } from '../../lib/workflow-ids.js';
import { isTainted, reservePort } from '../../testkit/stack/index.js';
import { watchForReplicas } from '../../worker/replicas.js';
import { areListed, eventReasons, reaches } from '../support/observe.js';
import { isServed, json } from '../support/operate.js';
import { slow } from '../support/scale.js';
import { useStack } from '../support/use-stack.js';

const stack = useStack({ access: 'hccm' });
beforeAll(() => stack.join('ours').then(() => undefined));

const workflows = () => stack.temporal.client.workflow;
const runOf = async (id: string) => (await workflows().getHandle(id).describe()).runId;
const kubeApi = () => new KubeApi(loadKubeConfig({ kubeconfig: stack.lotseKubeconfig }, {}));

/** With a state that no version can read, so that every workflow task fails. */
const startStalled = (type: string, workflowId: string) =>
  workflows().start(type, {
    workflowId,
    taskQueue: 'lotse',
    args: [{ syncs: null }],
    memo: { format: RUN_FORMAT },
    workflowIdConflictPolicy: 'TERMINATE_EXISTING',
    workflowTaskTimeout: '1 second',
  });

async function isRefused(cure: string) {
  const { code, stdout } = await stack.lotse.exec(['run', ...stack.lotse.args]);
  expect({ code, stdout }).toEqual({ code: 1, stdout: expect.stringContaining(cure) });
  await expect(runOf('sweep')).rejects.toThrow('not found');
  expect(isTainted(await stack.kube.getNode('ours'))).toBe(true);
}

test('a namespace that another cluster has claimed is refused, until the cure is applied', async () => {
  const memo = { kubeSystem: 'theirs', kubernetesService: 'theirs', host: 'their-pod' };
  await workflows().start('lotse-cluster', { workflowId: 'lotse-cluster', taskQueue: 'lotse-cluster', memo });
  await isRefused('temporal workflow terminate --workflow-id lotse-cluster');

  await workflows().getHandle('lotse-cluster').terminate();
  await startStalled('sweep', 'sweep');
  await stack.lotse.start({ args: [`--secure-port=${await reservePort()}`, '--bind-address=127.0.0.1'] });
  await isServed(stack, 'ours');
  const uid = (await stack.kube.getService('kubernetes'))!.metadata!.uid;
  expect((await workflows().getHandle('lotse-cluster').describe()).memo).toMatchObject({ kubernetesService: uid });
});

test('a stalled sweep is replaced', async () => {
  await expect.poll(() => stack.lotse.output).toContain('A workflow has stalled, and is replaced');
  await reaches(stack, 'sweep');
  await areListed(stack, ['node/ours', 'sweep']);
  expect((await json(stack.lotse, ['status'])).data).toMatchObject([{ object: 'node/ours' }, { object: 'sweep' }]);
});

test('resync --replace replaces any stalled workflow', async () => {
  const { firstExecutionRunId } = await startStalled('node', 'node/ours');
  expect(await json(stack.lotse, ['resync', 'ours', '--replace', '--wait'])).toMatchObject({
    code: 0,
    data: [{ object: 'node/ours', state: 'ready' }],
  });
  expect(await runOf('node/ours')).not.toBe(firstExecutionRunId);
});

test('pause and doctor say that a pause of the cluster cannot be seen', async () => {
  const { lotse, cluster } = stack;
  const admin = `--kubeconfig=${await cluster.writeKubeconfig({})}`;
  const [paused, doctor] = await Promise.all([lotse.exec(['pause', admin]), lotse.exec(['doctor', ...lotse.args])]);
  expect(paused).toMatchObject({ code: 2, stdout: expect.stringContaining('it cannot see it') });
  expect(doctor.stdout).toContain('Lotse cannot see "lotse pause"');
  expect((await lotse.exec(['resume', admin])).code).toBe(0);
});

test('--secure-port answers probes', async () => {
  const port = stack.lotse.args.find((flag) => flag.startsWith('--secure-port='))!.split('=')[1];
  const httpsAgent = new Agent({ rejectUnauthorized: false });
  expect((await axios.get(`https://127.0.0.1:${port}/healthz`, { httpsAgent, proxy: false })).data).toBe('ok\n');
});

test('without election, a lone replica writes once, a successor is no rival, and a rival gets a warning', async () => {
  const api = kubeApi();
  const { metadata, spec } = await new Lease(api, 'kube-system', 'cloud-controller-manager').read();
  expect([Object.keys(metadata.annotations!), spec]).toEqual([['lotse/unelected-replica'], {}]);

  const lines: string[] = [];
  const log = pino({}, { write: (line) => lines.push(line) });
  const startReplica = () => {
    const counts = { reads: 0, writes: 0 };
    const lease = new Lease(api, 'kube-system', 'replicas');
    const [read, write] = [lease.read.bind(lease), lease.write.bind(lease)];
    lease.read = () => read().finally(() => counts.reads++);
    lease.write = (next) => write(next).finally(() => counts.writes++);
    const stopping = new AbortController();
    const done = watchForReplicas(lease, new Events(api, log), log, stopping.signal, 20);
    const stop = () => (stopping.abort(), done);
    onTestFinished(stop);
    return { counts, stop };
  };
  for (const isLast of [false, true]) {
    const { counts, stop } = startReplica();
    await expect.poll(() => counts.reads).toBeGreaterThan(10);
    expect([counts.writes, lines]).toEqual([1, []]);
    if (!isLast) await stop();
  }
  startReplica();
  await expect.poll(() => eventReasons(stack, 'Namespace', 'kube-system')).toEqual(['SeveralActiveReplicas']);
  expect(lines[0]).toContain('remove that flag, or run one replica');
});

test('a leader that is woken past its deadline sends no write', slow, async () => {
  const { sim, lotse, kube } = stack;
  const timing = ['lease-duration=4s', 'renew-deadline=3s', 'retry-period=200ms'].map(
    (flag) => `--leader-elect-${flag}`,
  );
  await lotse.restart({ args: ['--leader-elect=true', ...timing] });
  await reaches(stack, 'sweep');
  // On waking, the process handles this reply, which leads straight to a write, before any timer.
  const lookUp = sim.faults.hold({ method: 'GET', path: '/servers' }, 'after');
  await stack.join('late');
  await lookUp.reached;
  lotse.signal('SIGSTOP');
  lookUp.clear();
  sim.log.clear();
  await pause(3200);
  // If nobody had taken the Lease, it would renew that first, and then go on.
  const lease = '/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/cloud-controller-manager';
  await kube.patch(lease, { spec: { holderIdentity: 'successor', leaseDurationSeconds: 60 } });
  lotse.signal('SIGCONT');
  expect(await lotse.exited()).toBe(1);
  expect(lotse.output).toContain('The Lease is lost');
  expect(isTainted(await kube.getNode('late'))).toBe(true);
  expect(sim.log.writes()).toEqual([]);
});
