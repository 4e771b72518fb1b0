import { expect } from 'vitest';
import { isTainted, type NodeOptions, type Stack } from '../../testkit/stack/index.js';

/** The simulator's webservice user. */
export const robotEnv = { ROBOT_ENABLED: 'true', ROBOT_USER: '#ws+simulator', ROBOT_PASSWORD: 'simulator' };

export const robotLease = '/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/lotse-robot';

export function robotCalls({ sim }: Stack, path = '*') {
  return sim.log.requests({ api: 'robot', path });
}

export async function initialized({ kube }: Stack, name: string) {
  await expect.poll(async () => isTainted(await kube.getNode(name)), { message: `${name} is tainted` }).toBe(false);
  return (await kube.getNode(name))!;
}

/** Adds a Robot server and its Node, and waits for the taint to go. */
export async function robotJoined(stack: Stack, name: string, options?: NodeOptions) {
  const server = stack.sim.robot.add({ server_name: name });
  await stack.kube.createNode(name, options);
  return { server, number: server.server_number, node: await initialized(stack, name) };
}
