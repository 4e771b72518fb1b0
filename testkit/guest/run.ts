// The part of a run that main.ts starts in a network namespace of its own.
import { appendFileSync, writeFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { startSimulator } from '../../simulator/index.js';
import { reportFailure, run } from '../../scripts/image/host.js';
import { cleanEnvironment, runToEnd } from '../stack/child.js';
import { createTempDir } from '../stack/temp-dir.js';
import { waitFor } from '../stack/wait.js';
import { findTool } from '../tools/find.js';
import { nodeIP, outsideIP, ports } from './addresses.js';
import { startControlPlane } from './control-plane.js';
import { bootMachine } from './machine.js';
import { runScenario, type World } from './scenario.js';
import type { System } from './system.js';

export interface Plan {
  system: System;
  cpus: string;
  image: string;
  logs: string;
  minutes: number;
}

async function runGuest({ system, cpus, image, logs, minutes }: Plan): Promise<void> {
  if (Object.keys(networkInterfaces()).length > 0) throw new Error('this is no new network namespace: run main.ts');
  run('ip', ['link', 'set', 'lo', 'up']);
  run('ip', ['address', 'add', `${outsideIP}/32`, 'dev', 'lo']);
  // QEMU passes on any source but loopback, and the guest would drop a packet from its own address.
  run('ip', ['route', 'add', 'local', nodeIP, 'dev', 'lo', 'src', '127.0.0.1']);

  const { path: scratch } = await createTempDir('guest');
  const sim = await startSimulator({ host: outsideIP, cloudPort: ports.hetzner });
  const { kube, kubeconfig, nodeFiles: files } = await startControlPlane(system.programs, scratch, logs);
  const consoleLog = join(logs, 'console.log');
  const machine = bootMachine({ system, cpus, images: [system.busybox, image], files, scratch, consoleLog });
  const left = (): number => minutes * 60_000 - performance.now();

  const client = (command: string) => async (args: string[]) => {
    const env = { ...cleanEnvironment(scratch), KUBECONFIG: kubeconfig };
    const { code, stdout, stderr } = await runToEnd({ command, args, env }, Math.max(left(), 10_000));
    appendFileSync(join(logs, 'commands.log'), `$ ${command} ${args.join(' ')}\n${stdout}${stderr}\n`);
    if (code !== 0) throw new Error(`${command} ${args.join(' ')} failed: ${stderr}`);
    return stdout;
  };
  const kubectl = client(join(system.programs, 'kubectl'));
  const until: World['until'] = async (claim, check) => {
    const checkWhileUp = (): ReturnType<typeof check> => {
      if (!machine.running)
        throw new Error(`the guest has stopped: see ${consoleLog}. After "Oops: int3", try again or give --cpus 1`);
      return check();
    };
    const result = await waitFor(`this: ${claim}`, checkWhileUp, { timeoutMs: Math.round(left()), intervalMs: 1_000 });
    console.log(`${(performance.now() / 1000).toFixed().padStart(4)} s  ${claim}`);
    return result;
  };

  try {
    await runScenario({ kube, sim, helm: client(await findTool('helm')), kubectl, until });
    console.log('The guest has passed.');
  } finally {
    await machine.destroy();
    writeFileSync(join(logs, 'objects.yaml'), await kubectl(['get', 'nodes,pods,services', '-A', '-o', 'yaml']));
    writeFileSync(join(logs, 'events.log'), await kubectl(['events', '-A']));
  }
}

await reportFailure(() => runGuest(JSON.parse(process.argv[2] ?? '') as Plan));
// The servers and the scratch folder go with this process.
process.exit();
