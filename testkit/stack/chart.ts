import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { findTool } from '../tools/find.js';
import { cleanEnvironment, runToEnd } from './child.js';
import { parseManifests, type KubeObject } from './kube-rest.js';
import { createTempDir } from './temp-dir.js';

const chartDir = fileURLToPath(new URL('../../chart', import.meta.url));

/** Runs a helm command on the chart, with no cluster in reach. Gives its output, or rejects with its complaint. */
export async function helm(command: string[], values: object = {}): Promise<string> {
  const dir = await createTempDir('helm');
  try {
    const file = join(dir.path, 'values.json');
    await writeFile(file, JSON.stringify(values));
    const { code, stdout, stderr } = await runToEnd({
      command: await findTool('helm'),
      args: [...command, chartDir, '--namespace=kube-system', `--values=${file}`],
      env: cleanEnvironment(dir.path),
    });
    if (code !== 0) throw new Error(`helm ${command.join(' ')} failed: ${stderr}${stdout}`);
    return stdout;
  } finally {
    await dir.remove();
  }
}

/** The objects of the release `lotse` in kube-system. */
export async function renderChart(values: object = {}, flags: string[] = []): Promise<KubeObject[]> {
  return parseManifests(await helm(['template', 'lotse', ...flags], values));
}
