import { expect } from 'vitest';
import type { Stack } from '../../testkit/stack/index.js';
import { eventReasons, joined, loadBalancerOf, routesOf, targetsOf } from '../support/observe.js';

/** A Node and a Service come and go. Between them they need every write that Lotse makes to Kubernetes. */
export async function expectMainJob(stack: Stack, name: string): Promise<void> {
  const { kube, sim } = stack;
  const { server, node } = await joined(stack, name);
  expect(node.spec?.providerID).toBe(`hcloud://${server.id}`);
  await expect.poll(() => routesOf(stack)).toEqual({ [node.spec!.podCIDR!]: server.private_net[0]!.ip });

  await kube.createService(name);
  await expect.poll(() => eventReasons(stack, 'Service', name)).toContain('EnsuredLoadBalancer');
  expect(await targetsOf(stack, name)).toEqual([server.id]);
  const { ip } = (await loadBalancerOf(stack, name))!.public_net.ipv4;
  expect((await kube.getService(name))?.status?.loadBalancer?.ingress?.[0]).toMatchObject({ ip });

  await kube.deleteService(name);
  await expect.poll(() => kube.getService(name)).toBeUndefined();
  expect(sim.loadBalancers.list()).toEqual([]);

  sim.servers.remove(server.id);
  await kube.setReady(name, 'Unknown');
  await expect.poll(() => kube.getNode(name)).toBeUndefined();
  await expect.poll(() => routesOf(stack)).toEqual({});
}
