import { dirname, join } from 'node:path';
import { findTool } from '../tools/find.js';
import { isExecutable } from '../tools/programs.js';
import { goEnvironment } from './child.js';
import { Server } from './daemon.js';
import type { Stack } from './stack.js';

const name = 'kube-controller-manager';

/** Starts these of Kubernetes' own controllers, as the admin and without a port. The caller closes it. */
export async function startControllerManager({ cluster, dir }: Stack, controllers: string[]): Promise<Server> {
  // conda-forge has both in one package.
  const besideApiServer = join(dirname(await findTool('kube-apiserver')), name);
  const launch = {
    command: isExecutable(besideApiServer) ? besideApiServer : await findTool(name),
    args: [
      `--kubeconfig=${cluster.kubeconfig}`,
      `--controllers=${controllers.join()}`,
      '--leader-elect=false',
      // No kubelet sends heartbeats.
      '--node-monitor-grace-period=1h',
      '--secure-port=0',
      `--flex-volume-plugin-dir=${join(dir, 'flex-volumes')}`,
    ],
    env: goEnvironment(dir),
  };
  // Without a port, only what its controllers do shows that they run.
  const server = new Server(name, launch, () => Promise.resolve(true));
  await server.start();
  return server;
}
