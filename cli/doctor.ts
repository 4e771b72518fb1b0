import { warn } from '../plan/checkup/verdict.js';
import { checkup, type Diagnosis } from './checkup.js';
import { withCluster, type ClusterOptions } from './cluster.js';
import { print, table } from './output.js';
import { showProgress } from './progress.js';

/** These judge the account and the machine that the command runs on. */
const OF_THE_POD = ['rbac', 'temporal'];

export async function doctor(flags: string[], options: ClusterOptions): Promise<number> {
  const findings = await withCluster(flags, options, async (connections, conceal) => {
    showProgress('Checking Kubernetes, Hetzner and Temporal');
    const all = await checkup(connections);
    return all.map((one) => (one.level === 'failed' ? { ...one, message: conceal(one.message) } : one));
  });
  const told = options.fromCluster ? withoutPodChecks(findings) : findings;
  print(told, options, render);
  return told.some(({ level }) => level === 'failed') ? 2 : 0;
}

function withoutPodChecks(findings: Diagnosis[]): Diagnosis[] {
  return [
    ...findings.filter(({ check }) => !OF_THE_POD.includes(check)),
    ...OF_THE_POD.map((check) => ({ check, ...warn('Not checked from outside: run "lotse doctor" in Lotse\'s pod') })),
  ];
}

function render(findings: Diagnosis[]): string[] {
  return table([
    ['CHECK', 'RESULT', 'FINDING'],
    ...findings.map(({ check, level, message }) => [check, level, message]),
  ]);
}
