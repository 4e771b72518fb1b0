import { expect, it, onTestFinished } from 'vitest';
import { microTime } from '../../kube/lease.js';
import { currentStatus, nextSweep, reaches } from '../support/observe.js';
import { slow } from '../support/scale.js';
import { useLoadBalancers, workflowOf } from './load-balancers/support.js';

const { stack, user, servers } = useLoadBalancers();
const nodes = ['n1', 'n2'];
const leases = '/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases';

const holder = () => nodes[servers.indexOf(stack.sim.floatingIps.list()[0]!.server!)]!;
const other = (node: string) => nodes.find((one) => one !== node)!;

async function serve() {
  for (const name of nodes) await stack.kube.setReady(name, true);
  for (const name of nodes) await reaches(stack, `node/${name}`);
  await user.serve('dns', { 'lotse/floating-ip': 'auto' }, { ports: [{ port: 53, protocol: 'UDP' }] });
}

it('fails over again and again while other tools hold the budget below what ordinary work needs', async () => {
  await serve();
  const { budget, faults } = stack.sim;
  const failOver = async () => {
    const dead = holder();
    await stack.kube.setReady(other(dead), true);
    await stack.kube.setReady(dead, 'Unknown');
    // Ordinary work would wait 6 s for each request.
    await expect.poll(holder, { timeout: 5000 }).toBe(other(dead));
  };
  const holdAtFive = () => (budget.set({ limit: 3600, remaining: 5, refillPerSecond: 1 }), false);
  const otherTools = faults.delay({ when: holdAtFive }, 0);
  for (let round = 0; round < 3; round++) await failOver();

  // Only a reply tells Lotse that the budget is back, and the clean-up should not have to wait for one.
  otherTools.clear();
  budget.set({ remaining: 3600 });
  await failOver();
});

it('leaves a holder whose Lease is no longer renewed, although Kubernetes still calls it Ready', async () => {
  await serve();
  const dead = holder();
  const spec = () => ({ leaseDurationSeconds: 4, renewTime: microTime(new Date()) });
  for (const name of nodes) await stack.kube.request('POST', leases, { metadata: { name }, spec: spec() });
  const kubelet = setInterval(() => void stack.kube.patch(`${leases}/${other(dead)}`, { spec: spec() }), 500);
  onTestFinished(async () => {
    clearInterval(kubelet);
    await stack.kube.request('DELETE', leases);
  });

  await expect.poll(holder).toBe(other(dead));
  expect((await stack.kube.getNode(dead))?.status?.conditions).toContainEqual(
    expect.objectContaining({ type: 'Ready', status: 'True' }),
  );
});

it('leaves a Ready holder whose server a sweep finds off, and does not hold that against it once it is back', async () => {
  await serve();
  const off = holder();
  stack.sim.servers.update(off, { status: 'off' });
  await nextSweep(stack);
  await expect.poll(holder).toBe(other(off));

  await stack.kube.setReady(off, 'Unknown');
  await reaches(stack, `node/${off}`);
  stack.sim.servers.update(off, { status: 'running' });
  await stack.kube.setReady(off, true);
  await stack.kube.setReady(other(off), 'Unknown');
  await expect.poll(holder).toBe(off);
});

it('fails over as soon as the Cloud API is back, however long the Service has backed off', slow, async () => {
  await serve();
  const dead = holder();
  const outage = stack.sim.faults.error({}, { status: 503 });
  await stack.kube.setReady(dead, 'Unknown');
  const backOff = async () => Date.parse((await currentStatus(stack, workflowOf('dns'))).nextAttemptAt!) - Date.now();
  await expect.poll(backOff, { timeout: 90_000 }).toBeGreaterThan(12_000);

  outage.clear();
  await expect.poll(holder, { timeout: 10_000 }).toBe(other(dead));
});

it('slows a Service down that has spent its share of the budget, and no other object', slow, async () => {
  await serve();
  const { sim, kube, lotse } = stack;
  // A share of 20 requests.
  sim.budget.set({ limit: 120, remaining: 120, refillPerSecond: 100 });
  const flapAndLook = async () => {
    const dead = holder();
    await kube.setReady(other(dead), true);
    await kube.setReady(dead, 'Unknown');
    return (await currentStatus(stack, workflowOf('dns'))).problems.map(({ reason }) => reason);
  };
  await expect.poll(flapAndLook, { interval: 500 }).toContain('RequestShareSpent');
  await user.join('newcomer');

  // Shares are kept in memory.
  await lotse.stop();
  sim.budget.set({ limit: 3600, remaining: 3600 });
});
