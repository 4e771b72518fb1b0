import { defaultPayloadConverter } from '@temporalio/common';
import { afterEach, beforeAll, expect } from 'vitest';
import {
  isTainted,
  taskQueue,
  waitFor,
  type ServiceOptions,
  type Stack,
  type StackOptions,
} from '../../../testkit/stack/index.js';
import type { LoadBalancer } from '../../../simulator/index.js';
import type { DryRun } from '../../../cli/dry-run.js';
import type { Status, WakeUp } from '../../../workflows/messages.js';
import { RUN_FORMAT } from '../../../lib/workflow-ids.js';
import { afterFailures } from '../../support/loop-state.js';
import { loadBalancerOf, reaches, runsOf } from '../../support/observe.js';
import { useStack } from '../../support/use-stack.js';

export const OWNER = 'hcloud-ccm/service-uid';
export const FINALIZER = 'service.kubernetes.io/load-balancer-cleanup';

/** Null removes an annotation. */
export type Short = Record<string, string | null>;

/** Keys without a slash get HCCM's prefix. */
export function inFull<T>(short: Record<string, T>): Record<string, T> {
  const full = (key: string) => (key.includes('/') ? key : `load-balancer.hetzner.cloud/${key}`);
  return Object.fromEntries(Object.entries(short).map(([key, value]) => [full(key), value]));
}

export const portsOf = (balancer?: LoadBalancer) =>
  balancer?.services.map(({ listen_port }) => listen_port).sort((a, b) => a - b);

export const listenerOn = (balancer: LoadBalancer | undefined, port: number) =>
  balancer?.services.find(({ listen_port }) => listen_port === port);

export const targetsOn = (balancer?: LoadBalancer) =>
  balancer?.targets
    .map((one) => ('server' in one ? one.server.id : 'ip' in one ? one.ip.ip : one.label_selector.selector))
    .sort();

export const workflowOf = (key: string) => `service/${key.includes('/') ? key : `default/${key}`}`;

/** What a user does with Services, and sees of them. */
export function userOf(stack: Stack) {
  const condition = async (key: string) =>
    (await stack.kube.getService(key))?.status?.conditions?.find(({ type }) => type === 'lotse/Served');
  const create = (key: string, short: Record<string, string> = {}, options: ServiceOptions = {}) =>
    stack.kube.createService(key, { ...options, annotations: inFull(short) });
  const ingress = async (key: string) => (await stack.kube.getService(key))?.status?.loadBalancer?.ingress ?? [];

  return {
    create,
    condition,
    ingress,
    address: async (key: string) => (await ingress(key))[0]?.ip,
    annotate: (key: string, short: Short) => stack.kube.patchService(key, { metadata: { annotations: inFull(short) } }),
    setPorts: (key: string, ports: number[]) =>
      stack.kube.patchService(key, { spec: { ports: ports.map((port) => ({ name: `tcp-${port}`, port })) } }),

    /** Creates a Service, waits until it is served, and returns the load balancer that has its label. */
    async serve(key: string, short: Record<string, string> = {}, options: ServiceOptions = {}) {
      await create(key, short, options);
      await expect.poll(() => condition(key)).toMatchObject({ status: 'True' });
      await reaches(stack, workflowOf(key));
      return (await loadBalancerOf(stack, key))!;
    },

    /** Waits for the condition to have this reason. */
    async told(key: string, reason: string) {
      let found: Awaited<ReturnType<typeof condition>>;
      await expect.poll(async () => (found = await condition(key))).toMatchObject({ reason });
      return found!;
    },

    async remove(...keys: string[]) {
      await Promise.all(keys.map((key) => stack.kube.deleteService(key)));
      for (const key of keys) await waitFor(`${key} to go`, async () => !(await stack.kube.getService(key)));
    },

    /** The IDs of the servers, once their Nodes are initialised. */
    async join(...names: string[]) {
      const servers = [];
      for (const name of names) servers.push((await stack.join(name)).server.id);
      await waitFor('the taints to go', async () => !(await stack.kube.listNodes()).some(isTainted));
      return servers;
    },

    async leave(...names: string[]) {
      for (const name of names) await stack.kube.deleteNode(name);
    },

    /** The writes to load balancers and certificates since the log was cleared, by their last word. */
    writes: () =>
      stack.sim.log
        .writes({ path: /^\/(load_balancers|certificates)/ })
        .map(({ method, path }) => /actions\/(\w+)/.exec(path)?.[1] ?? `${method} ${path.split('/')[1]}`),

    /** What `lotse plan` would do, by the name of the object. */
    async plan(env?: NodeJS.ProcessEnv) {
      const { code, stdout, stderr } = await stack.lotse.exec(['plan', '--json', ...stack.lotse.args], env);
      if (code === 1) throw new Error(stderr);
      const { objects } = JSON.parse(stdout) as DryRun;
      const changes = objects.map(
        ({ key, changes }) => [key.replace('default/', ''), changes.map(({ description }) => description)] as const,
      );
      return { code, objects, changes: Object.fromEntries(changes.filter(([, list]) => list.length > 0)) };
    },
  };
}

/**
 * Replaces the workflow of a failing Service by one that has failed many times, so that its next attempt is minutes
 * away and no timer explains a pass.
 */
export async function backsOffLong(stack: Stack, key: string): Promise<Status> {
  const workflowId = workflowOf(key);
  await reaches(stack, workflowId, 'failed');
  // A wake-up with another revision would cut the wait short.
  const wake = (await runsOf(stack, workflowId))
    .flat()
    .map((event) => event.workflowExecutionSignaledEventAttributes)
    .findLast((signal) => signal?.signalName === 'wake');
  const { revision } = defaultPayloadConverter.fromPayload<WakeUp>(wake!.input!.payloads![0]!);
  await stack.temporal.client.workflow.start('service', {
    workflowId,
    taskQueue,
    args: [afterFailures(9, revision)],
    memo: { format: RUN_FORMAT },
    workflowIdConflictPolicy: 'TERMINATE_EXISTING',
  });
  return reaches(stack, workflowId, 'failed');
}

export const roomyProject = { maxLoadBalancers: 200, maxNetworkMembers: 200 };

/** A running Lotse with the Nodes `n1` and `n2`. Each test starts without Services, load balancers or certificates. */
export function useLoadBalancers(options: StackOptions = {}) {
  const stack = useStack({ simulator: roomyProject, ...options });
  const user = userOf(stack);
  const servers: number[] = [];

  beforeAll(async () => {
    stack.sim.budget.set({ limit: 100_000, remaining: 100_000 });
    await stack.lotse.start();
    servers.push(...(await user.join('n1', 'n2')));
  });
  afterEach(async () => {
    const { sim, kube, lotse } = stack;
    sim.faults.clear();
    sim.settings.issuance = 'completed';
    if (!lotse.running) await lotse.start();
    const nodes = (await kube.listNodes()).map(({ metadata }) => metadata!.name!);
    await user.remove(...(await kube.listServices()).map(({ metadata }) => `${metadata?.namespace}/${metadata?.name}`));
    await user.leave(...nodes.filter((name) => !['n1', 'n2'].includes(name)));
    for (const { id } of sim.loadBalancers.list()) sim.loadBalancers.remove(id);
    for (const { id } of sim.certificates.list()) sim.certificates.remove(id);
    sim.log.clear();
  });
  return { stack, user, servers };
}
