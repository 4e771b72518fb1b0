// Shows that a UDP datagram reaches a pod through a Floating IP, and again after the address's holder has died.
import { spawnSync } from 'node:child_process';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Command } from 'commander';
import { reportFailure, requirePrograms } from '../../scripts/image/host.js';
import { findTool } from '../tools/find.js';
import { findOnPath } from '../tools/programs.js';

async function main(): Promise<void> {
  if (process.platform !== 'linux' || process.getuid?.() !== 0) {
    throw new Error('this needs root on Linux, to make network namespaces');
  }
  requirePrograms({ ip: 'iproute2', iptables: 'iptables', unshare: 'util-linux', setpriv: 'util-linux' });
  // All that needs a network happens here.
  for (const tool of ['etcd', 'helm', 'temporal'] as const) await findTool(tool);
  // conda-forge has both programs in one package.
  const folders = [dirname(await findTool('kube-apiserver')), process.env.PATH];
  const kubeProxy = findOnPath('kube-proxy', { PATH: folders.join(':') });
  if (!kubeProxy) throw new Error('kube-proxy is neither on PATH nor beside kube-apiserver: put it in one of them');

  const script = join(dirname(fileURLToPath(import.meta.url)), 'scenario.ts');
  const args = ['--net', '--mount', process.execPath, ...process.execArgv, script, kubeProxy];
  process.exitCode = spawnSync('unshare', args, { stdio: 'inherit' }).status ?? 1;
}

await new Command('tsx testkit/datagram/main.ts')
  .description('Sends UDP through Floating IPs to two Nodes with a real kube-proxy, in network namespaces of its own.')
  .action(() => reportFailure(main))
  .parseAsync();
