import { readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { runToEnd } from '../../testkit/stack/child.js';
import { createTempDir } from '../../testkit/stack/temp-dir.js';
import { startSimulator, type Simulator } from '../../simulator/index.js';

const inRepository = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const fixture = (name: string) => inRepository(`test/fixtures/autoscaler/${name}`);
const script = fixture('boot.sh');
const groups = ['--file', fixture('groups.yaml')];
const scripts = ['--cloud-init', `workers=${script}`, '--cloud-init', `batch=${script}`];

let sim: Simulator;
beforeAll(async () => {
  sim = await startSimulator();
});
afterAll(() => sim.close());

function lotse(args: string[], env = {}) {
  return runToEnd({
    command: process.execPath,
    args: [inRepository('dist/cli/main.js'), 'autoscaler-config', ...args],
    env: { ...env, HCLOUD_ENDPOINT: sim.cloudUrl },
  });
}

describe('without a token', () => {
  it('prints one configuration in three forms, and asks Hetzner nothing', async () => {
    const print = async (output: string) => {
      const { stdout, ...rest } = await lotse([...groups, ...scripts, '--output', output]);
      expect(rest).toEqual({ code: 0, stderr: '' });
      return stdout;
    };
    const decode = (text: string) => Buffer.from(text, 'base64').toString();
    const config = JSON.parse(await print('json'));
    expect(config.nodeConfigs.batch.cloudInit).toBe(readFileSync(script, 'utf8'));

    const variable = (await print('base64')).trimEnd();
    expect(JSON.parse(decode(variable))).toEqual(config);
    expect(parse(await print('secret'))).toMatchObject({
      kind: 'Secret',
      metadata: { name: 'hcloud-autoscaler-config', namespace: 'kube-system' },
      data: { HCLOUD_CLUSTER_CONFIG: btoa(variable), 'cluster-config.json': variable },
    });
    expect(sim.log.requests()).toEqual([]);
  });

  it("prints the priority expander's ConfigMap without any boot script", async () => {
    const { code, stdout } = await lotse([...groups, '--output', 'priorities']);
    expect(parse(stdout)).toMatchObject({
      kind: 'ConfigMap',
      data: { priorities: expect.stringContaining('workers') },
    });
    expect(code).toBe(0);
  });

  it('prints the flags without any boot script, and warnings beside them', async () => {
    expect(await lotse(['--file', fixture('kops.yaml'), '--output', 'args', '--autoscaler-version', '1.35.2'])).toEqual(
      {
        code: 0,
        stdout: '--nodes=2:6:cpx32:hel1:nodes-hel1\n',
        stderr: expect.stringMatching(
          /^lotse: warning: .*pool "nodes-hel1": serverLabels is ignored by autoscaler 1.35.2/,
        ),
      },
    );
  });

  it('adds up the pools of several files', async () => {
    const { stdout } = await lotse([...groups, '--file', fixture('kops.yaml'), '--output', 'args']);
    expect(stdout.match(/[\w-]+$/gm)).toEqual(['workers', 'batch', 'nodes-hel1']);
  });

  const line = 'curl -sfL https://get.k3s.io | K3S_TOKEN=0123456789 sh -';
  const encoded = btoa(`#!/bin/sh\njoin 0123456789 ${'a'.repeat(20)}`);
  it.each([
    ['--cloud-init workers names a file that cannot be read (ENOENT)', ['--cloud-init', `workers=${line}`]],
    ['--cloud-init workers names a file that cannot be read (ENOENT)', ['--cloud-init', `workers=${encoded}`]],
    ['--cloud-init must be POOL=FILE', ['--cloud-init', encoded]],
    ['--file is a text of', ['--file', `pools:\n  - cloudInit: ${line}`]],
  ])('does not echo a script in place of a file (%#)', async (text, args) => {
    const { code, stderr } = await lotse([...groups, ...args]);
    for (const needle of ['0123456789', encoded.slice(0, 30)]) expect(stderr).not.toContain(needle);
    expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining(text) });
  });

  it.each([
    ['pool "batch": cloudInit is missing', [...groups, '--cloud-init', `workers=${script}`]],
    ['pool "batch": cloudInit (/dev/null) is empty', [...groups, '--cloud-init', 'batch=/dev/null']],
    ['names the pool "worker", but', [...groups, '--cloud-init', `worker=${script}`]],
    ['names the pool "workers" twice', [...groups, ...scripts, ...scripts]],
    ['--cloud-init must be POOL=FILE', [...groups, '--cloud-init', script]],
    ['--output is "yaml": it must be one of json, base64, args, secret', [...groups, '--output', 'yaml']],
    ['--file is "nowhere.yaml", which cannot be read (ENOENT)', ['--file', 'nowhere.yaml']],
    ['/dev/zero: it is larger than 2 MiB', ['--file', '/dev/zero']],
    ['--file is missing', []],
    ['standard input: it has no pool', ['--file', '-']],
  ])('prints only the error: %s', async (text, args) => {
    expect(await lotse(args)).toEqual({ code: 1, stdout: '', stderr: expect.stringContaining(text) });
  });
});

describe('with a token', () => {
  const check = (env = {}) => lotse([...groups, '--output', 'args'], { HCLOUD_TOKEN: sim.token, ...env });

  it('checks subnets, server types and locations', async () => {
    sim.networks.add({ name: 'cluster', ip_range: '10.0.0.0/16', subnets: [] });
    const addSubnet = (ip_range: string) =>
      sim.networks.addSubnet('cluster', { type: 'cloud', network_zone: 'eu-central', ip_range });
    addSubnet('10.0.0.0/24');
    expect(await check()).toMatchObject({ code: 0, stderr: expect.stringContaining('subnetIPRange was not checked') });
    expect(await check({ HCLOUD_NETWORK: 'cluster' })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('pool "batch": subnetIPRange is "10.0.1.0/24": it must be a subnet of network'),
    });
    addSubnet('10.0.1.0/24');
    expect(await check({ HCLOUD_NETWORK: 'cluster' })).toMatchObject({ code: 0, stderr: '' });

    sim.catalog.serverTypes.find(({ name }) => name === 'cax21')!.locations.shift();
    sim.catalog.locations.find(({ name }) => name === 'hel1')!.name = 'hel2';
    const { code, stderr } = await check({ HCLOUD_NETWORK: 'cluster' });
    expect(code).toBe(1);
    expect(stderr).toContain('pool "workers": location is "hel1": it must be one of fsn1, nbg1, hel2');
    expect(stderr).toContain('pool "batch": serverType is "cax21": in fsn1 it must be one of cpx11');
    expect(sim.log.writes()).toEqual([]);
  });

  it('says how to do without a token that Hetzner refuses', async () => {
    expect(await check({ HCLOUD_TOKEN: 'revoked' })).toEqual({
      code: 1,
      stdout: '',
      stderr: expect.stringMatching(/unset HCLOUD_TOKEN.*unauthorized/),
    });
  });
});

describe('import', () => {
  const nodes = ['0:5:cpx32:fsn1:web-fsn1', '0:5:cpx32:hel1:web-hel1', '1:3:cax21:nbg1:batch'].map(
    (one) => `--nodes=${one}`,
  );

  it('reads the variable, and gives a file whose groups take a boot script by their name', async () => {
    const HCLOUD_CLUSTER_CONFIG = readFileSync(fixture('cluster-config.json'), 'base64');
    const imported = await lotse(['import', ...nodes], { HCLOUD_CLUSTER_CONFIG });
    expect(imported).toMatchObject({ code: 0, stderr: expect.stringContaining('usually a join credential') });

    const dir = await createTempDir('import');
    onTestFinished(() => dir.remove());
    writeFileSync(`${dir.path}/groups.yaml`, imported.stdout);
    const { stdout } = await lotse(['--file', `${dir.path}/groups.yaml`, '--cloud-init', `web=${script}`]);
    const cloudInit = readFileSync(script, 'utf8');
    expect(JSON.parse(stdout).nodeConfigs).toMatchObject({
      'web-fsn1': { cloudInit },
      'web-hel1': { cloudInit },
      batch: { cloudInit: '#cloud-config\nruncmd:\n  - echo Grüße\n' },
    });
  });
});
