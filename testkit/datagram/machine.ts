// A Node's programs, each in its network namespace: kube-proxy, the chart's address agent and a pod that answers UDP.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { V1Container, V1DaemonSet } from '@kubernetes/client-node';
import { checkout } from '../../scripts/image/host.js';
import type { ServiceAccount } from '../stack/access.js';
import { renderChart } from '../stack/chart.js';
import { cleanEnvironment } from '../stack/child.js';
import { Server } from '../stack/daemon.js';
import type { Stack } from '../stack/index.js';
import { loopback } from '../stack/ports.js';
import { GATEWAY, ip, plugIn, type Addresses } from './network.js';

export const PORT = 5300;

export interface Programs {
  kubeProxy: string[];
  agent: string[];
}

export interface Machine {
  name: string;
  own: Addresses;
  pod: Addresses;
  kubeProxy: Server;
  agent: Server;
  backEnd: Server;
}

/** Installs the chart's agent, and gives the command lines, in which `$(NODE_NAME)` stands for a Node's name. */
export async function preparePrograms(stack: Stack, kubeProxy: string): Promise<Programs> {
  const name = 'lotse-address-agent';
  const objects = await renderChart({ addressAgent: { enabled: true } });
  const applied = await stack.kube.apply(objects.filter(({ metadata }) => metadata?.name === name));
  const daemonSet = applied.find(({ kind }) => kind === 'DaemonSet') as V1DaemonSet | undefined;
  const container = daemonSet?.spec?.template.spec?.containers[0];
  if (!container) throw new Error('the chart has no address agent');
  return {
    agent: [
      ...confinement(container),
      ...[process.execPath, join(checkout, 'dist/cli/main.js'), ...(container.args ?? [])],
      `--kubeconfig=${await kubeconfigForNodes(stack, { namespace: 'kube-system', name })}`,
    ],
    kubeProxy: [
      ...[kubeProxy, '--proxy-mode=iptables', '--hostname-override=$(NODE_NAME)'],
      `--kubeconfig=${await kubeconfigForNodes(stack)}`,
      // The size of the connection table is the whole machine's, not a namespace's.
      '--conntrack-max-per-core=0',
    ],
  };
}

/** The user and the capabilities that a container runtime would give it. */
function confinement({ securityContext }: V1Container): string[] {
  const capabilities = (securityContext?.capabilities?.add ?? []).map((one) => `+${one.toLowerCase()}`);
  const user = `--reuid=${securityContext?.runAsUser ?? 65532}`;
  return ['setpriv', user, '--no-new-privs', '--inh-caps=-all', `--bounding-set=${['-all', ...capabilities].join()}`];
}

async function kubeconfigForNodes({ cluster }: Stack, serviceAccount?: ServiceAccount): Promise<string> {
  const file = await cluster.writeKubeconfig({ serviceAccount });
  const server = `server: https://${loopback}`;
  const throughGateway = `tls-server-name: kubernetes\n      server: https://${GATEWAY}`;
  writeFileSync(file, readFileSync(file, 'utf8').replace(server, throughGateway));
  return file;
}

/** Adds a server with its Node and its wires. None of its programs runs yet. */
export async function addMachine(stack: Stack, programs: Programs, name: string, index: number): Promise<Machine> {
  const { server } = await stack.join(name);
  const program = (title: string, namespace: string, words: string[], readyLine: string): Server => {
    const args = ['netns', 'exec', namespace, ...words.map((word) => word.replace('$(NODE_NAME)', name))];
    const launch = { command: 'ip', args, env: cleanEnvironment(stack.dir) };
    const started: Server = new Server(`${title} of ${name}`, launch, () =>
      Promise.resolve(started.output.includes(readyLine)),
    );
    return started;
  };
  const answer = `const socket = dgram.createSocket('udp6');
    socket.on('message', (_, from) => socket.send('${name}', from.port, from.address));
    socket.bind(${PORT}, () => console.log('listening'));`;
  return {
    name,
    ...plugIn(server, index),
    kubeProxy: program('kube-proxy', name, programs.kubeProxy, 'Caches are synced'),
    agent: program('the agent', name, programs.agent, 'Address agent started'),
    backEnd: program('the pod', `${name}-pod`, [process.execPath, '--eval', answer], 'listening'),
  };
}

export function programsOf({ kubeProxy, agent, backEnd }: Machine): Server[] {
  return [kubeProxy, agent, backEnd];
}

export function hasAddress({ name }: Machine, address: string): boolean {
  return ip(name, 'address show dev eth0').includes(` ${address}/`);
}

export function hasRulesFor({ name }: Machine, address: string): boolean {
  const program = address.includes(':') ? 'ip6tables-save' : 'iptables-save';
  return ip(undefined, `netns exec ${name} ${program} -t nat`).includes(`-d ${address}/`);
}

/** Resident memory in MB, and the part of it that no other process can share. */
export function memoryOf({ pid }: Server): { resident: number; own: number } {
  const status = readFileSync(`/proc/${String(pid)}/status`, 'utf8');
  const field = (key: string): number => Math.round(Number(new RegExp(`${key}:\\s+(\\d+)`).exec(status)?.[1]) / 1024);
  return { resident: field('VmRSS'), own: field('RssAnon') };
}
