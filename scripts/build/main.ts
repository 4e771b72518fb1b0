// `npm run build`. It checks no types: `npm run typecheck` does.
import { chmod, rm, writeFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { bundle } from './bundle.js';

const inCheckout = (path: string): string => fileURLToPath(new URL(`../../${path}`, import.meta.url));

await rm(inCheckout('dist'), { recursive: true, force: true });
const [{ code }] = await Promise.all([
  bundleWorkflowCode({
    workflowsPath: inCheckout('workflows/index.ts'),
    logger: new DefaultLogger('WARN'),
    // These hold no state of a workflow's, so all workflows can share one copy.
    preloadModules: ['@temporalio/common', '@temporalio/workflow'],
    // The worker keeps several copies of the source map. Files and lines are enough for a stack trace.
    webpackConfigHook: (config) => ({ ...config, devtool: 'inline-nosources-cheap-module-source-map' }),
  }),
  bundle(inCheckout('dist')),
]);
await writeFile(inCheckout('dist/workflow-bundle.js'), code);
await chmod(inCheckout('dist/cli/main.js'), 0o755);
