import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { podSpecSchema } from '../../../kube/autoscaler-pod.js';
import type { DataObject, Deployment, Found } from '../../../kube/autoscaler.js';
import { readBootScript } from '../../../plan/autoscaler/boot-script.js';
import { base64, nodesFlags, secretData } from '../../../plan/autoscaler/config.js';
import { describeRollout, needsVariableKey, planRollout } from '../../../plan/autoscaler/deployment.js';
import { scriptsIn } from '../../../plan/autoscaler/sources.js';
import { autoscalerVersion, ignoredFields } from '../../../plan/autoscaler/version.js';
import { configure, fixture, groupsOf, messages, pool } from './support.js';

const yaml = fixture('groups.yaml');
const one = { pools: [pool] };
const many = (count: number) => Array.from({ length: count }, (_, n) => ({ ...pool, name: `p${n}` }));
const fullScript = 'x'.repeat(32 * 1024);

describe('the configuration', () => {
  it("has every field under the autoscaler's name for it", () => {
    expect(JSON.parse(configure(yaml, 'join').json!)).toEqual({
      imagesForArch: { amd64: 'ubuntu-24.04', arm64: 'ubuntu-24.04' },
      defaultSubnetIPRange: '10.0.0.0/24',
      nodeConfigs: {
        workers: { cloudInit: 'join', labels: { tier: 'web' }, serverLabels: { team: 'shop' } },
        batch: {
          cloudInit: 'join',
          imagesForArch: { arm64: '123456789' },
          labels: { runtime: '1.10' },
          taints: [
            { key: 'dedicated', value: 'batch', effect: 'NoSchedule' },
            { key: 'spot', effect: 'NoExecute' },
          ],
          placementGroup: 'spread',
          firewalls: ['nodes', '4711'],
          subnetIPRange: '10.0.1.0/24',
        },
      },
    });
    expect(nodesFlags(groupsOf(yaml))).toEqual(['--nodes=0:5:cpx32:hel1:workers', '--nodes=1:10:cax21:fsn1:batch']);
  });

  it('does not change when pools or labels change places', () => {
    const [first, second] = many(2);
    expect(configure({ pools: [{ ...first, labels: { a: '1', b: '2' } }, second] }).json).toBe(
      configure({ pools: [second, { ...first, labels: { b: '2', a: '1' } }] }).json,
    );
  });

  it('is refused once its base64 outgrows a variable, unless only a file is wanted', () => {
    const pools = many(3);
    expect(configure({ pools: many(2) }, fullScript, 'base64').problems).toEqual([]);
    for (const carrier of ['base64', 'secret'] as const) {
      const result = configure({ pools }, fullScript, carrier);
      expect(result.json).toBeUndefined();
      expect(messages(result)).toMatch(/^groups.yaml: pool "p0": cloudInit .* an environment variable holds 131049/);
    }
    expect(configure({ pools }, fullScript, 'json').problems).toEqual([]);
    const { json } = configure({ pools, fileOnly: true }, fullScript);
    expect(secretData(json!, groupsOf({ pools, fileOnly: true }))).toEqual({ 'cluster-config.json': base64(json!) });
    expect(messages(configure({ pools: many(32), fileOnly: true }, fullScript))).toContain('a Secret holds 1048576');
  });

  it.each([
    ['1.33.4', ['defaultSubnetIPRange', 'serverLabels', 'imagesForArch', 'subnetIPRange', 'firewalls']],
    ['v1.35', ['serverLabels', 'firewalls']],
    ['1.36.1', ['firewalls']],
    ['1.37.0-beta.1', []],
  ])('warns about what autoscaler %s ignores', (version, fields) => {
    const warnings = ignoredFields(groupsOf(yaml), autoscalerVersion.parse(version));
    expect(warnings.map(({ message }) => /(\w+) is ignored/.exec(message)?.[1])).toEqual(fields);
  });
});

describe('a boot script', () => {
  it('that is clean passes byte for byte', () => {
    const scripts = fc.string({ unit: 'binary' }).map((text) => `x${text.replace(/[\0\r\uFFFD]/g, '')}`);
    fc.assert(
      fc.property(scripts, (script) => {
        expect(JSON.parse(configure(one, script).json!).nodeConfigs.web.cloudInit).toBe(script);
      }),
    );
  });

  it.each([['#!/bin/sh set -e join\n', 'has only one line']])('%j passes with a warning', (script, text) => {
    const { json, problems } = configure(one, script);
    expect(JSON.parse(json!).nodeConfigs.web.cloudInit).toBe(script);
    expect(problems).toMatchObject([{ severity: 'warning', message: expect.stringContaining(text) }]);
  });

  it.each<[string, (clean: string) => string | Buffer]>([
    ['CRLF', (clean) => clean.replaceAll('\n', '\r\n')],
    ['CR', (clean) => clean.replaceAll('\n', '\r')],
    ['a byte-order mark', (clean) => `\uFEFF${clean}`],
    ['UTF-16 and CRLF', (clean) => Buffer.from(`\uFEFF${clean.replaceAll('\n', '\r\n')}`, 'utf16le')],
  ])('gives the same result with %s', (_, save) => {
    const atTheLimit = 'x\n'.repeat(16 * 1024);
    for (const clean of ['#!/bin/sh\njoin Größe\n', 'Content-Type: multipart/mixed\n\n#!/bin/sh\n', atTheLimit]) {
      const { json, problems } = configure(one, save(clean));
      expect([JSON.parse(json!).nodeConfigs.web.cloudInit, problems]).toEqual([clean, []]);
    }
  });

  it('may be one line that includes another', () => {
    expect(configure(one, '#include https://example.com/boot.sh\n').problems).toEqual([]);
  });

  const inline = (text: string) => {
    const [written] = groupsOf(`pools:\n  - <<: ${JSON.stringify(pool)}\n    cloudInit: ${text}\n`).pools;
    return readBootScript(written!, { origin: 'inline', isInline: true, bytes: Buffer.from(written!.cloudInit!) });
  };

  it.each(['./boot.sh', '!include boot.sh', 'scripts/boot', 'C:\\größe\\boot.sh'])('is not the path %s', (text) => {
    const result = inline(text);
    expect(result.text).toBeUndefined();
    expect(messages(result)).toContain('looks like a path, which Lotse does not follow: pass --cloud-init web=FILE');
  });

  it.each([`'{"ignition":{}}'`, btoa('#!/bin/sh\njoin\n'.repeat(3))])('may be the single word %s', (text) => {
    expect(inline(text).problems).toEqual([]);
  });

  it('may have CRLF in the frame of a MIME archive', () => {
    const archive = 'Content-Type: multipart/mixed\r\n\r\n#!/bin/sh\njoin\n\r\n';
    const { json, problems } = configure(one, archive);
    expect([JSON.parse(json!).nodeConfigs.web.cloudInit, problems]).toEqual([archive, []]);
  });

  it.each([
    ['is empty', ''],
    ['is empty', '\uFEFF \r\n'],
    ["is over Hetzner's limit of 32 KiB", `${fullScript.slice(1)}é`],
    ['is not UTF-8', Buffer.from('#!/bin/sh\n', 'utf16le')],
    ['is not UTF-8', Buffer.from('# Größe', 'latin1')],
  ])('is refused if it %s', (text, script) => {
    const result = configure(one, script);
    expect(result.json).toBeUndefined();
    expect(messages(result)).toContain(`groups.yaml: pool "web": cloudInit (boot.sh) ${text}`);
  });
});

describe('the Secret with a boot script', () => {
  const secret = (...keys: string[]) =>
    ({ data: Object.fromEntries(keys.map((key) => [key, btoa(key)])) }) as DataObject;
  const find = (fields: object, found: Found<DataObject>) =>
    scriptsIn(groupsOf({ pools: [{ ...pool, ...fields }] }), 'ns', new Map([['web-cloud-init', found]]));

  it.each([
    [{}, secret('boot.sh'), 'boot.sh'],
    [{}, secret('other', 'cloud-init'), 'cloud-init'],
    [{ cloudInitSecret: 'web-cloud-init/other' }, secret('other', 'cloud-init'), 'other'],
  ])('gives the named key, its only one, or cloud-init (%#)', (fields, found, key) => {
    expect([...find(fields, found).scripts.values()].map(({ bytes }) => String(bytes))).toEqual([key]);
  });

  it.each<[object, Found<DataObject>, string, string]>([
    [{}, undefined, 'waiting', 'create Secret ns/web-cloud-init'],
    [{}, secret('a', 'b'), 'waiting', 'add the key "cloud-init" to Secret ns/web-cloud-init, which has a, b'],
    [{ cloudInitSecret: 'web-cloud-init/b' }, secret('a'), 'waiting', 'add the key "b"'],
    [{}, 'forbidden', 'blocked', "add web-cloud-init to the chart's autoscaler.bootScriptSecrets"],
    [{ cloudInit: 'join' }, secret('a'), 'blocked', 'does not belong in a ConfigMap'],
  ])('says what is lacking (%#)', (fields, found, severity, text) => {
    const problems = [{ severity, message: expect.stringContaining(text) }];
    expect(find(fields, found)).toMatchObject({ scripts: new Map(), problems });
  });
});

describe('the Deployment', () => {
  const provider = '--cloud-provider=hetzner';
  const flags = ['--nodes=0:1:cx23:fsn1:a', '--nodes=0:2:cx23:fsn1:b'];
  const [name, key] = ['hcloud-autoscaler-config', 'HCLOUD_CLUSTER_CONFIG'];
  const reference = (more = {}) => ({ name: key, valueFrom: { secretKeyRef: { name, key, ...more } } });
  const deployment = (container: object, podAnnotations = {}, pod = {}) => {
    const containers = [{ name: 'sidecar' }, { name: 'main', env: [reference()], ...container }];
    return { key: 'ns/ca', podAnnotations, ...podSpecSchema.parse({ containers, ...pod }) } as Deployment;
  };

  it.each([
    [{ command: ['ca', '--nodes=old', provider] }, { command: ['ca', provider, ...flags], args: [] }],
    [
      { command: ['ca'], args: ['--nodes', 'old', provider, '--nodes-extra=1'] },
      { command: ['ca'], args: [provider, '--nodes-extra=1', ...flags] },
    ],
  ])('gets the flags, and keeps all others (%#)', (before, after) => {
    expect(planRollout(deployment(before), '{}', flags).rollout?.container).toEqual({ name: 'main', ...after });
  });

  it('rolls only if the configuration or a flag has changed', () => {
    const { podAnnotations } = planRollout(deployment({ args: [provider] }), '{}', flags).rollout!;
    const rolled = deployment({ args: [...flags.toReversed(), provider] }, podAnnotations);
    expect(planRollout(rolled, '{}', flags)).toEqual({ problems: [] });
    expect(planRollout(rolled, '{"a":1}', flags).rollout).toBeDefined();
    expect(planRollout(rolled, '{}', flags.slice(1)).rollout).toBeDefined();
  });

  it('describes only a pool that goes as a removal', () => {
    const found = deployment({ args: [provider, flags[0], '--nodes=0:9:cx23:fsn1:b', '--nodes', '0:1:cx23:fsn1:c'] });
    expect(describeRollout(found, planRollout(found, '{}', flags).rollout!)).toEqual([
      { description: 'set --nodes=0:2:cx23:fsn1:b in Deployment ns/ca', removal: false },
      { description: 'remove --nodes=0:1:cx23:fsn1:c from Deployment ns/ca', removal: true },
      { description: 'roll Deployment ns/ca', removal: false },
    ]);
  });

  const mount = { name: 'config', mountPath: '/etc/ca/' };
  const file = { name: 'HCLOUD_CLUSTER_CONFIG_FILE', value: '/etc/ca/cluster-config.json' };
  const mounted = { env: [file], volumeMounts: [mount] };
  const volume = (more = {}) => ({ volumes: [{ name: 'config', secret: { secretName: name, ...more } }] });
  const envFrom = [{ secretRef: { name } }];
  const literal = { name: key, value: 'a boot script' };
  const [unused, inUse] = ['AutoscalerSecretUnused', 'AutoscalerKeyInUse'];

  // The last two are what becomes of it without fileOnly, and with.
  it.each<[string, object, object, string, string]>([
    ['a secretKeyRef', { env: [reference()] }, {}, 'rolls', inUse],
    ['envFrom', { env: [], envFrom }, {}, 'rolls', inUse],
    ['a file', mounted, volume(), 'rolls', 'rolls'],
    ['a file and envFrom', { ...mounted, envFrom }, volume(), 'rolls', 'rolls'],
    ['a file and a secretKeyRef', { ...mounted, env: [file, reference()] }, volume(), 'rolls', inUse],
    [
      'a file and an optional one',
      { ...mounted, env: [file, reference({ optional: true })] },
      volume(),
      'rolls',
      'rolls',
    ],
    ['a file and an empty variable', { ...mounted, env: [file, { name: key }] }, volume(), 'rolls', 'rolls'],
    [
      'a projected file',
      mounted,
      { volumes: [{ name: 'config', projected: { sources: [{ secret: { name } }] } }] },
      'rolls',
      'rolls',
    ],
    [
      'a renamed file at a subPath',
      { env: [file], volumeMounts: [{ ...mount, mountPath: file.value, subPath: 'a' }] },
      volume({ items: [{ key: 'cluster-config.json', path: 'a' }] }),
      'rolls',
      'rolls',
    ],
    ['a volume of the other key', mounted, volume({ items: [{ key, path: 'cluster-config.json' }] }), unused, inUse],
    [
      "an init container's secretKeyRef",
      mounted,
      { ...volume(), initContainers: [{ env: [reference()] }] },
      'rolls',
      inUse,
    ],
    ['nothing', { env: [] }, {}, unused, unused],
    ['a literal over envFrom and a file', { ...mounted, env: [file, literal], envFrom }, volume(), unused, unused],
    ['another Secret', { env: [reference({ name: 'other' })] }, {}, unused, unused],
    ['the wrong key', { env: [reference({ key: 'cluster-config.json' })] }, {}, unused, unused],
    ['envFrom with a prefix', { env: [], envFrom: [{ ...envFrom[0], prefix: 'A_' }] }, {}, unused, unused],
    [
      'a file beside the mount',
      { ...mounted, env: [{ ...file, value: '/etc/cluster-config.json' }] },
      volume(),
      unused,
      unused,
    ],
    ['a file of another Secret', mounted, volume({ secretName: 'other' }), unused, unused],
  ])('with %s', (_, container, pod, ...outcomes) => {
    const found = deployment({ args: [provider], ...container }, {}, pod);
    const plans = [false, true].map((fileOnly) => planRollout(found, '{}', flags, fileOnly));
    expect(plans.map(({ rollout, problems }) => (rollout ? 'rolls' : problems[0]?.reason))).toEqual(outcomes);
    expect(needsVariableKey(found)).toBe(outcomes[1] === inUse);
    expect(JSON.stringify([found, plans])).not.toContain(literal.value);
  });

  it('is left alone if a shell starts the autoscaler', () => {
    expect(planRollout(deployment({ command: ['sh', '-c', `ca ${provider}`] }), '{}', flags)).toEqual({
      problems: [expect.objectContaining({ severity: 'blocked' })],
    });
  });
});
