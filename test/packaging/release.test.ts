import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { V1Deployment } from '@kubernetes/client-node';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { version } from '../../scripts/image/host.js';
import { writeAssets } from '../../scripts/release/assets.js';
import { parseManifests } from '../../testkit/stack/kube-rest.js';
import { createTempDir, type TempDir } from '../../testkit/stack/temp-dir.js';
import { findTool } from '../../testkit/tools/find.js';
import { checkout, run } from './support.js';

const image = 'registry.example.com/lotse';
const digest = `sha256:${'ab'.repeat(32)}`;
let output: TempDir;
const read = (file: string) => readFileSync(join(output.path, file), 'utf8');
const deploymentOf = (text: string) => parseManifests(text).find(({ kind }) => kind === 'Deployment') as V1Deployment;

beforeAll(async () => {
  output = await createTempDir('assets');
  await writeAssets({ image, digest, output: output.path });
});
afterAll(() => output.remove());

it('has workflows that pass actionlint', async () => {
  const files = readdirSync(`${checkout}.github/workflows`).map((file) => `.github/workflows/${file}`);
  expect(await run(await findTool('actionlint'), files, { cwd: checkout })).toBe('');
});

it("has a chart that names the published image, at the package's version", async () => {
  const manifests = await run(await findTool('helm'), ['template', join(output.path, `lotse-chart-${version}.tgz`)]);
  const container = deploymentOf(manifests).spec!.template.spec!.containers[0]!;
  expect([container.image, container.imagePullPolicy]).toEqual([`${image}:${version}`, undefined]);
});

it.each([
  ['ccm.yaml', false],
  ['ccm-networks.yaml', true],
])("has %s, which can be applied over HCCM's", (file, hasNetwork) => {
  const { metadata, spec } = deploymentOf(read(file));
  expect(metadata).toEqual({ name: 'hcloud-cloud-controller-manager', namespace: 'kube-system' });
  expect(spec!.selector).toEqual({ matchLabels: { app: 'hcloud-cloud-controller-manager' } });
  const container = spec!.template.spec!.containers[0]!;
  expect(container.image).toBe(`${image}@${digest}`);
  expect(container.env!.some(({ name }) => name === 'HCLOUD_NETWORK')).toBe(hasNetwork);
});

it('has manifests with the two lines that hetzner-k3s edits as text', () => {
  expect(read('ccm-networks.yaml').match(/--cluster-cidr=[^"]+/g)).toEqual(['--cluster-cidr=10.244.0.0/16']);
  expect(read('ccm.yaml')).toMatch(/^ +- name: ROBOT_USER$/m);
});
