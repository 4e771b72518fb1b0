// The steps after tsc: bundle the workflows and the Kubernetes client ahead of time, so that a worker starts quickly.
import { chmod, writeFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { build } from 'esbuild';

const inDist = (path: string): string => fileURLToPath(new URL(`../dist/${path}`, import.meta.url));

const { code } = await bundleWorkflowCode({
  workflowsPath: inDist('workflows/index.js'),
  logger: new DefaultLogger('WARN'),
});
await writeFile(inDist('workflow-bundle.js'), code);

const kubeClient = inDist('kube/client-node.js');
await build({
  entryPoints: [kubeClient],
  outfile: kubeClient,
  allowOverwrite: true,
  bundle: true,
  platform: 'node',
  format: 'esm',
  // Its CommonJS dependencies require Node's own modules.
  banner: { js: "import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);" },
});

await chmod(inDist('cli/main.js'), 0o755);
