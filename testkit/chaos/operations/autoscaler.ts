// The groups file, from which Lotse configures the autoscaler and fills and rolls the pool.
import { stringify } from 'yaml';
import type { Stack } from '../../stack/index.js';
import { POOL, type Pool } from '../intent.js';
import { unless, type Operation, type OperationContext, type Step } from './operation.js';

/** In every boot script. It must reach no log and no history. */
export const JOIN_TOKEN = 'abcdef.0123456789abcdef';

const namespace = 'kube-system';
const SECRET = `/api/v1/namespaces/${namespace}/secrets/hcloud-autoscaler-config`;
const DEPLOYMENT = `/apis/apps/v1/namespaces/${namespace}/deployments/autoscaler`;
const POOL_SIZE = 2;
const VARIABLE = 'HCLOUD_CLUSTER_CONFIG';

export const autoscalerValues = {
  enabled: true,
  namespace,
  configMap: 'groups',
  bootScriptSecrets: ['workers-cloud-init'],
  deployment: 'autoscaler',
};

function apply({ kube }: Stack, kind: string, name: string, rest: object): Promise<unknown> {
  return kube.apply([{ apiVersion: 'v1', kind, metadata: { name }, ...rest }], { namespace });
}

export function editPool({ stack, intent }: OperationContext, changes: Partial<Pool>): Step {
  const { min, max, rollout, image = 'ubuntu-24.04' } = Object.assign(intent.pool, changes);
  const serverLabels = { [POOL.key]: POOL.value };
  const pool = { name: 'workers', min, max, serverType: 'cpx32', location: 'hel1', serverLabels };
  const data = { 'groups.yaml': stringify({ image, pools: [{ ...pool, rollout, joinTimeout: '15s' }] }) };
  return { about: JSON.stringify(changes), tell: () => apply(stack, 'ConfigMap', 'groups', { data }) };
}

export function resizePool(context: OperationContext): Step {
  return editPool(context, { max: POOL_SIZE + 1 + context.random.below(20) });
}

export function changeImage(context: OperationContext, rollout: Pool['rollout'], isBad = false): Step {
  const image = context.stack.sim.fleet.addSnapshot().id;
  if (isBad) context.intent.pool.badImages.add(image);
  return editPool(context, { min: POOL_SIZE, image, rollout });
}

export function editBootScript({ stack, intent, serial }: OperationContext): Step {
  const edition = serial();
  intent.pool.bootScript = `#!/bin/sh\njoin --token ${JOIN_TOKEN} --edition ${edition}\n`;
  const data = { 'boot.sh': Buffer.from(intent.pool.bootScript).toString('base64') };
  return { about: `edition ${edition}`, tell: () => apply(stack, 'Secret', 'workers-cloud-init', { data }) };
}

/** As Helm would, with a pool of its own. */
export function deployAutoscaler({ stack }: OperationContext): Step {
  const labels = { app: 'autoscaler' };
  const container = {
    name: 'main',
    image: 'cluster-autoscaler',
    command: ['./cluster-autoscaler', '--cloud-provider=hetzner', '--nodes=0:1:cx23:fsn1:old'],
    env: [{ name: VARIABLE, valueFrom: { secretKeyRef: { name: 'hcloud-autoscaler-config', key: VARIABLE } } }],
  };
  const spec = {
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { containers: [container] } },
  };
  return { about: 'autoscaler', tell: () => apply(stack, 'Deployment', 'autoscaler', { apiVersion: 'apps/v1', spec }) };
}

/** The pool's flags in the Deployment, and its boot script in the Secret. */
export async function configuredPool({ kube }: Stack): Promise<string[]> {
  const [secret, deployment] = await Promise.all([
    kube.get<{ data: Record<string, string> }>(SECRET),
    kube.get<{ spec: { template: { spec: { containers: { command: string[] }[] } } } }>(DEPLOYMENT),
  ]);
  const json = Buffer.from(secret?.data['cluster-config.json'] ?? '', 'base64').toString();
  const { nodeConfigs = {} } = JSON.parse(json || '{}') as { nodeConfigs?: Record<string, { cloudInit: string }> };
  const flags = deployment?.spec.template.spec.containers.flatMap(({ command }) => command) ?? [];
  return [
    ...flags.filter((flag) => flag.startsWith('--nodes')),
    ...Object.values(nodeConfigs).map(({ cloudInit }) => cloudInit),
  ];
}

export const autoscalerOperations: Operation[] = [
  {
    name: 'pool gets a new image',
    weight: 6,
    begin: (context) => changeImage(context, context.random.pick(['replace', 'rebuild'] as const)),
  },
  {
    name: 'pool gets an image that does not join',
    weight: 1,
    begin: (context) => changeImage(context, context.random.pick(['replace', 'rebuild'] as const), true),
  },
  { name: "autoscaler's pool is resized", weight: 1, begin: resizePool },
  { name: "autoscaler's boot script is edited", weight: 1, begin: editBootScript },
  { name: 'autoscaler is deployed again', weight: 1, begin: deployAutoscaler },
  {
    name: "autoscaler's Secret is deleted",
    weight: 1,
    begin: ({ stack }) => ({ about: SECRET, tell: () => unless(404, stack.kube.delete(SECRET)) }),
  },
];
