// `npm run demo`: Lotse on a real Temporal, etcd and kube-apiserver, against the simulated Hetzner.
import { parseArgs } from 'node:util';
import { addHccmDeployment } from '../../testkit/guides/hccm.js';
import { startStack, type Stack } from '../../testkit/stack/index.js';
import { differences } from './convergence.js';
import { invite } from './invitation.js';
import { heading, note } from './print.js';
import { lotseSettings, tellStory } from './story.js';

const { keep } = parseArgs({ options: { keep: { type: 'boolean' } } }).values;
const staysUp = keep ?? (process.stdin.isTTY && process.stdout.isTTY);
// Until the cluster has converged.
process.exitCode = 1;

heading('Starting Temporal, etcd, kube-apiserver and a simulated Hetzner, all on loopback');
const starting = startStack({
  temporal: { ui: true },
  simulator: { latencyMs: 20, actionMs: 200 },
  lotse: lotseSettings,
});
const interrupted = new Promise<void>((resolve) => {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) process.on(signal, () => resolve());
});

try {
  await Promise.race([starting.then(run), interrupted]);
} catch (error) {
  console.error(`\nThe demo failed: ${error instanceof Error ? error.message : String(error)}`);
}
await starting.then(
  (stack) => stack.stop(),
  () => undefined,
);
// An interrupted story may still be waiting for something.
process.exit();

async function run(stack: Stack): Promise<void> {
  note(`Temporal UI: ${stack.temporal.uiUrl}`);
  try {
    await tellStory(stack);
  } catch (cause) {
    const left = await differences(stack).catch(() => []);
    const details = [(cause as Error).message, ...left, "The end of Lotse's log:", stack.lotse.tail(20)];
    throw new Error(details.join('\n'), { cause });
  }
  process.exitCode = 0;
  heading('The cluster has converged');
  note(`Temporal UI: ${stack.temporal.uiUrl}`);
  if (!staysUp) return;
  await addHccmDeployment(stack);
  invite(stack);
  await interrupted;
}
