// The chart and the plain manifests of a release, all at package.json's version.
import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseDocument } from 'yaml';
import { checkout, outputOf, version } from '../image/host.js';
import { createTempDir } from '../../testkit/stack/temp-dir.js';
import { findTool } from '../../testkit/tools/find.js';

export interface Release {
  /** The image's repository. */
  image: string;
  digest: string;
  output: string;
}

/** Installers know HCCM's Deployment by name, and its selector cannot be changed. With both, an apply replaces it. */
const likeHccm = [
  'nameOverride=hcloud-cloud-controller-manager',
  'selectorLabels.app=hcloud-cloud-controller-manager',
  ...['name', 'instance'].map((label) => `selectorLabels.app\\.kubernetes\\.io/${label}=null`),
];

/** hetzner-k3s finds the one file by dropping `-networks` from the other's URL. */
const manifests = { 'ccm.yaml': [], 'ccm-networks.yaml': ['networking.enabled=true'] };

export async function writeAssets({ image, digest, output }: Release): Promise<void> {
  const helm = await findTool('helm');
  const chart = await createTempDir('release');
  try {
    cpSync(join(checkout, 'chart'), chart.path, { recursive: true });
    // No digest, which would silently outrank a user's own tag.
    const values = parseDocument(readFileSync(join(chart.path, 'values.yaml'), 'utf8'));
    values.setIn(['image', 'repository'], image);
    writeFileSync(join(chart.path, 'values.yaml'), values.toString());

    mkdirSync(output, { recursive: true });
    for (const [file, own] of Object.entries(manifests)) {
      const settings = [...likeHccm, ...own, `image.tag=${version}`, `image.digest=${digest}`];
      const flags = ['--namespace=kube-system', ...settings.map((value) => `--set=${value}`)];
      const text = outputOf(helm, ['template', 'lotse', chart.path, ...flags]);
      writeFileSync(join(output, file), `# Lotse ${version}\n${text}\n`);
    }
    outputOf(helm, ['package', chart.path, `--version=${version}`, `--app-version=${version}`, '-d', chart.path]);
    // npm's tarball has the name that Helm gives.
    cpSync(join(chart.path, `lotse-${version}.tgz`), join(output, `lotse-chart-${version}.tgz`));
  } finally {
    await chart.remove();
  }
}
