// The steps after tsc: bundle the workflows ahead of time, so that a worker starts without webpack.
import { chmod, writeFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';

const inDist = (path: string): string => fileURLToPath(new URL(`../dist/${path}`, import.meta.url));

const { code } = await bundleWorkflowCode({
  workflowsPath: inDist('workflows/index.js'),
  logger: new DefaultLogger('WARN'),
});
await writeFile(inDist('workflow-bundle.js'), code);
await chmod(inDist('cli/main.js'), 0o755);
