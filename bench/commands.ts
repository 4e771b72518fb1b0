// Times every command against one cluster that grows to 1,000 Nodes and 200 Services.
// Run: npm run setup && npx tsx bench/commands.ts
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { format } from 'prettier';
import { stringify } from 'yaml';
import { waitFor } from '../testkit/stack/index.js';
import { Arena, INSTANT, median, REALISTIC, seconds } from './arena.js';

const SIZES = [
  { nodes: 10, services: 2 },
  { nodes: 100, services: 20 },
  { nodes: 1000, services: 200 },
];
const RUNS = 3;
/** Every load balancer has these Nodes as its targets. */
const EDGE_NODES = 10;

async function grow(arena: Arena, { nodes, services }: (typeof SIZES)[number]): Promise<void> {
  const { kube, lotse } = arena.stack;
  arena.pace(INSTANT);
  arena.startCounting();
  const present = arena.seen.nodes.all.length;
  await arena.join(arena.addServers(`n${nodes}`, nodes - present), (index) => ({
    labels: present + index < EDGE_NODES ? { edge: 'true' } : undefined,
  }));
  const served = (): number => arena.seen.services.all.filter(({ ingress }) => ingress.length > 0).length;
  const annotations = { 'load-balancer.hetzner.cloud/node-selector': 'edge' };
  for (let index = served(); index < services; index++) await kube.createService(`web-${index}`, { annotations });
  await arena.until('addresses', () => served() === services, 100);
  const isSettled = async (): Promise<boolean> => {
    const rows = JSON.parse((await lotse.exec(['status', '--json'])).stdout) as { state: string }[];
    return rows.length > nodes + services && rows.every(({ state }) => state === 'ready');
  };
  await waitFor('every workflow to be ready', isSettled, { timeoutMs: 120_000, intervalMs: 500 });
  await arena.quiet();
  arena.pace(REALISTIC);
}

async function writeServices(dir: string, count: number): Promise<string> {
  const manifests = Array.from({ length: count }, (_, index) => ({
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name: `new-${index}`, annotations: { 'load-balancer.hetzner.cloud/node-selector': 'edge' } },
    spec: { type: 'LoadBalancer', ports: [{ port: 80 }] },
  }));
  const file = join(dir, `${count}.yaml`);
  await writeFile(file, manifests.map((manifest) => stringify(manifest)).join('---\n'));
  return file;
}

async function timeOf(arena: Arena, args: string[]): Promise<number> {
  const times = [];
  for (let run = 0; run < RUNS; run++) {
    arena.startCounting();
    times.push(
      await seconds(async () => {
        const { code, stderr } = await arena.stack.lotse.exec(args);
        if (code !== 0 && code !== 2) throw new Error(`lotse ${args.join(' ')} failed: ${stderr}`);
      }),
    );
  }
  return median(times);
}

const arena = await Arena.open();
try {
  const { lotse, dir, cluster } = arena.stack;
  // A network holds only 100 routes.
  await lotse.start({ env: { HCLOUD_NETWORK_ROUTES_ENABLED: 'false' } });
  const service = 'service/default/web-0';
  const commands = Object.entries({
    status: ['status'],
    'status <service>': ['status', service],
    history: ['history'],
    'resync <service> --wait': ['resync', service, '--wait'],
    'resume <service>': ['resume', service, `--kubeconfig=${cluster.kubeconfig}`],
    plan: ['plan', ...lotse.args],
    'plan -f <1 Service>': ['plan', '-f', await writeServices(dir, 1), ...lotse.args],
    'plan -f <3,000 Services>': ['plan', '-f', await writeServices(dir, 3000), ...lotse.args],
    doctor: ['doctor', ...lotse.args],
    resources: ['resources', ...lotse.args],
    cleanup: ['cleanup', ...lotse.args],
  });

  const rows = commands.map(([label]) => [`\`lotse ${label}\``]);
  for (const size of SIZES) {
    await grow(arena, size);
    for (const [index, [label, args]] of commands.entries()) {
      const time = (await timeOf(arena, args)).toFixed(2);
      console.error(`${Math.round(process.uptime())} s, ${size.nodes} Nodes, ${label}: ${time} s`);
      rows[index]?.push(time);
    }
  }
  const heading = ['Seconds', ...SIZES.map(({ nodes, services }) => `${nodes} Nodes, ${services} Services`)];
  const lines = [heading, heading.map(() => '-'), ...rows].map((cells) => `| ${cells.join(' | ')} |`);
  console.log(await format(lines.join('\n'), { parser: 'markdown' }));
} finally {
  await arena.close();
}
