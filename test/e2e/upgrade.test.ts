// This code takes over from the runs of other releases. test/histories/ checks what it reads from their histories.
import { execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import { Seals } from '../../activities/seals.js';
import { RUN_FORMAT, TASK_QUEUE } from '../../lib/workflow-ids.js';
import type { Stack } from '../../testkit/stack/index.js';
import { listRunning } from '../../worker/temporal-client.js';
import { areListed, hasEnded, joined, loadBalancerOf, nextSweep } from '../support/observe.js';
import { reaches, routesOf, statusOf, targetsOf } from '../support/observe.js';
import { robotEnv } from '../support/robot.js';
import { slow } from '../support/scale.js';
import { useStack } from '../support/use-stack.js';

describe('the first start', () => {
  const stack = useStack();

  test('replaces the runs of older and newer releases, which then finish their clean-up', async () => {
    const { sim, network, temporal } = stack;
    const workflows = temporal.client.workflow;
    // The servers stay, so only their workflows know that these routes were those of Nodes.
    const ranges = { older: '10.244.1.0/24', newer: '10.244.2.0/24', stranger: '10.244.3.0/24' };
    for (const [name, destination] of Object.entries(ranges)) {
      const gateway = sim.servers.add({ name, networks: [network.id] }).private_net[0]!.ip;
      sim.networks.addRoute(network.id, { destination, gateway });
    }
    const receipt = new Seals(() => sim.token).seal('node/newer', { podRanges: [ranges.newer] });
    const newer = { taskQueue: TASK_QUEUE, memo: { format: RUN_FORMAT + 1 } };
    await workflows.start('node', {
      workflowId: 'node/older',
      taskQueue: TASK_QUEUE,
      args: [{ podRanges: [ranges.older] }],
    });
    await workflows.start('node', {
      workflowId: 'node/newer',
      ...newer,
      args: [{ receipts: { initializeNode: receipt }, syncs: 7 }],
    });
    const unknown = await workflows.start('comet', { workflowId: 'comet/halley', ...newer });
    const other = await workflows.start('other', { workflowId: 'node/elsewhere', taskQueue: 'other' });
    await areListed(stack, ['node/older', 'node/newer', 'comet/halley']);

    await stack.lotse.start();
    for (const id of ['node/older', 'node/newer']) await hasEnded(stack, id);
    expect(Object.keys(routesOf(stack))).toEqual([ranges.stranger]);
    const states = await Promise.all([unknown, other].map(async (run) => (await run.describe()).status.name));
    expect(states).toEqual(['TERMINATED', 'RUNNING']);
  });
});

const releases = { '0.1.0': '413c814', '0.2.0': 'e51dbb0' };

/** Builds the release from git, unless `LOTSE_RELEASES` names a folder that has a built `v<version>`. */
function entryOf(version: keyof typeof releases, parent: string): string {
  const dir = join(process.env.LOTSE_RELEASES ?? parent, `v${version}`);
  if (process.env.LOTSE_RELEASES === undefined) {
    const cwd = fileURLToPath(new URL('../..', import.meta.url));
    mkdirSync(dir);
    execFileSync('tar', ['-x', '-C', dir], {
      input: execFileSync('git', ['archive', releases[version]], { cwd, maxBuffer: 1e8 }),
    });
    execFileSync('npm', ['ci', '--include=dev', '--ignore-scripts'], { cwd: dir });
    execFileSync('npm', ['run', 'build'], { cwd: dir });
  }
  return join(dir, 'dist/cli/main.js');
}

async function upgrade(stack: Stack, env: NodeJS.ProcessEnv = {}) {
  stack.sim.faults.clear();
  stack.sim.log.clear();
  await stack.lotse.start({ env });
  await nextSweep(stack);
  const formats = async () => new Set((await listRunning(stack.temporal.client)).map(({ memo }) => memo?.format));
  await expect.poll(formats).toEqual(new Set([RUN_FORMAT]));
}

// Each release is killed in the middle of its work.
describe.for(['0.1.0', '0.2.0'] as const)('after the real %s', { ...slow, timeout: 600_000 }, (version) => {
  // The bodies of 0.1.0 do not fit Hetzner's API description.
  const stack = useStack({
    simulator: { checkBodies: false },
    chartValues: { repair: { enabled: true } },
    lotse: { env: robotEnv },
  });
  let entry: string;

  test('waits, clean-up and a Robot back-off carry on, and no write is made twice', async () => {
    const { sim, kube, lotse, temporal } = stack;
    await lotse.start({ entry: (entry = entryOf(version, stack.dir)) });
    for (const name of ['stays', 'leaves']) await stack.join(name);
    await kube.createService('web');
    await kube.createNode('serverless');
    await expect.poll(() => targetsOf(stack, 'web')).toHaveLength(2);
    const timeLeft = async () =>
      Date.parse((await statusOf(stack, 'node/serverless'))?.nextAttemptAt ?? '') - Date.now();
    await expect.poll(timeLeft).toBeGreaterThan(14_000);
    const failing = (await statusOf(stack, 'node/serverless'))!;
    sim.faults.error({ api: 'robot', times: 1 }, { status: 403, code: 'RATE_LIMIT_EXCEEDED' });
    await temporal.client.workflow.getHandle('robot').signal('resync');
    const backOff = await reaches(stack, 'robot', 'waiting');

    const holds = ['*/add_route', '*/add_target'].map((path) => sim.faults.hold({ path, times: 1 }, 'after'));
    await stack.join('midway');
    await Promise.all(holds.map(({ reached }) => reached));
    await lotse.kill();
    await kube.deleteNode('leaves');
    await upgrade(stack);

    for (const id of ['node/stays', 'node/midway', 'service/default/web']) await reaches(stack, id);
    await hasEnded(stack, 'node/leaves');
    const { lastPassAt, problems } = (await statusOf(stack, 'node/serverless'))!;
    expect(problems[0]?.reason).toBe(failing.problems[0]?.reason);
    expect(lastPassAt === undefined || lastPassAt >= failing.nextAttemptAt!).toBe(true);
    expect((await reaches(stack, 'robot', 'waiting')).nextAttemptAt).toBe(backOff.nextAttemptAt);
    expect(sim.log.requests({ api: 'robot' })).toEqual([]);
    await expect
      .poll(() =>
        sim.log
          .writes()
          .map(({ path }) => path.split('/').at(-1))
          .sort(),
      )
      .toEqual(['delete_route', 'remove_target']);
    expect([await targetsOf(stack, 'web'), Object.keys(routesOf(stack))]).toMatchObject([{ length: 2 }, { length: 2 }]);
  });

  // 0.1.0 had no such changes.
  if (version === '0.1.0') return;

  test('a switch of targets, a move and a repair are finished', async () => {
    const { sim, kube, lotse, temporal } = stack;
    const env = { ROBOT_ENABLED: 'false', LOTSE_REPAIR: 'true', LOTSE_REPAIR_AFTER: '1s' };
    const annotate = (name: string, annotations: object) => kube.patchService(name, { metadata: { annotations } });
    await lotse.stop();
    await temporal.wipe();
    await kube.deleteNode('serverless');
    await lotse.start({ entry, env });
    const { server } = await joined(stack, 'hung');
    await kube.createService('moving', { annotations: { 'lotse/move': 'true', 'lotse/move-overlap': '1s' } });
    await expect.poll(() => targetsOf(stack, 'moving')).toHaveLength(3);
    await reaches(stack, 'service/default/moving');
    const { id: web } = (await loadBalancerOf(stack, 'web'))!;

    const holds = [
      sim.faults.hold({ path: `/load_balancers/${web}/*/remove_target`, times: 1 }, 'after'),
      sim.faults.hold({ method: 'POST', path: '/load_balancers', times: 1 }, 'after'),
      sim.faults.hold({ path: '*/poweroff', times: 1 }, 'after'),
    ];
    await annotate('web', { 'load-balancer.hetzner.cloud/use-private-ip': 'true' });
    await annotate('moving', { 'load-balancer.hetzner.cloud/location': 'hel1' });
    await kube.setReady('hung', 'Unknown');
    await Promise.all(holds.map(({ reached }) => reached));
    await lotse.kill();
    await upgrade(stack, env);

    await expect.poll(() => sim.log.writes({ path: '*/poweron' })).toHaveLength(1);
    await expect.poll(() => sim.servers.get(server.id).status).toBe('running');
    await kube.setReady('hung', true);
    await expect
      .poll(() => sim.loadBalancers.get(web).targets.map((one) => one.use_private_ip))
      .toEqual([true, true, true]);
    await expect.poll(() => sim.loadBalancers.list().map(({ location }) => location.name)).toEqual(['fsn1', 'hel1']);
    for (const id of ['node/hung', 'service/default/web', 'service/default/moving']) await reaches(stack, id);
    expect(sim.log.writes({ path: '*/poweroff' })).toEqual([]);
  });
});
