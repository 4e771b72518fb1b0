import { dirname, join } from 'node:path';
import { findTool } from '../tools/find.js';
import { isExecutable } from '../tools/programs.js';
import { goEnvironment } from './child.js';
import { Server } from './daemon.js';
import type { Stack } from './stack.js';

/** Starts these of Kubernetes' own controllers. The caller closes it. */
export function startControllerManager(stack: Stack, controllers: string[]): Promise<Server> {
  return startComponent('kube-controller-manager', stack, [
    `--controllers=${controllers.join()}`,
    // No kubelet sends heartbeats.
    '--node-monitor-grace-period=1h',
    `--flex-volume-plugin-dir=${join(stack.dir, 'flex-volumes')}`,
  ]);
}

/** The caller closes it. */
export function startScheduler(stack: Stack): Promise<Server> {
  return startComponent('kube-scheduler', stack, []);
}

/** As the admin, and without a port. */
async function startComponent(
  name: 'kube-controller-manager' | 'kube-scheduler',
  { cluster, dir }: Stack,
  args: string[],
): Promise<Server> {
  // conda-forge has them all in one package.
  const besideApiServer = join(dirname(await findTool('kube-apiserver')), name);
  const launch = {
    command: isExecutable(besideApiServer) ? besideApiServer : await findTool(name),
    args: [`--kubeconfig=${cluster.kubeconfig}`, '--leader-elect=false', '--secure-port=0', ...args],
    env: goEnvironment(dir),
  };
  // Without a port, only what it does shows that it runs.
  const server = new Server(name, launch, () => Promise.resolve(true));
  await server.start();
  return server;
}
