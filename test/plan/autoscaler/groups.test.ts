import { describe, expect, it } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { nodesFlags } from '../../../plan/autoscaler/config.js';
import { configure, fixture, groupsOf, pool, refusalOf } from './support.js';

const yaml = fixture('groups.yaml');
const json = fixture('groups.json');
const kops = fixture('kops.yaml');
const utf16 = (text: string) => Buffer.from(text, 'utf16le');

describe('the same groups, saved another way', () => {
  it.each<[string, string | Buffer]>([
    ['JSON', json],
    ['JSON with tabs', json.replaceAll('  ', '\t')],
    ['JSON with comments', `// Ours\n${json.replace('"min": 0,', '"min": 0, // idle\n /* "max": 9,\n */')}`],
    ['JSON with comments after YAML', `# Ours\nimage: ubuntu-24.04\n--- # Theirs\n/* a */ ${json} // b`],
    ['CRLF', yaml.replaceAll('\n', '\r\n')],
    ['a byte-order mark', `\uFEFF${yaml}`],
    ['UTF-16', utf16(`\uFEFF${yaml}`)],
    ['UTF-16, big end first', utf16(`\uFEFF${json}`).swap16()],
    ['quoted numbers', yaml.replace(/: ([\d.]+)$/gm, ': "$1"')],
    ['whole numbers with a point', json.replace(/(?<= )\d+(?=[,\] ])/g, '$&.0')],
    ['capitals in type and location', yaml.replace('cpx32', 'CPX32').replace('hel1', 'HEL1')],
    ['several documents', `---\n${yaml.replace('  - name: batch', '---\n---\n\uFEFFpools:\n  - name: batch')}---\n`],
    ['keys without a value', yaml.replace('    max: 5', '    max: 5\n    taints:\n    placementGroup: null')],
    ['a merge key', yaml.replace('    min: 0\n    max: 5', '    <<: { min: 0, max: 5 }')],
  ])('%s', (_, input) => {
    expect(groupsOf(input)).toEqual(groupsOf(yaml));
  });

  it('lets many pools share an anchor', () => {
    const others = Array.from({ length: 150 }, (_, n) => `  - { <<: *base, name: p${n} }\n`).join('');
    expect(groupsOf(`pools:\n  - &base ${JSON.stringify(pool)}\n${others}`).pools).toHaveLength(151);
  });
});

describe('an inline boot script', () => {
  const inline = (script: string) => `pools:\n  - <<: ${JSON.stringify(pool)}\n    cloudInit: |\n      ${script}\n`;
  const script = 'rm -f "$D"/* // x */';

  it.each([
    ['after a JSON document', `{"fileOnly": true} // Ours\n---\n${inline(script)}`],
    ['in YAML with braces', `{ pools: [{ <<: ${JSON.stringify(pool)}, cloudInit: '${script}\n\n  ' }] }`],
  ])('keeps what looks like a comment %s', (_, input) => {
    expect(groupsOf(input).pools[0]?.cloudInit).toBe(`${script}\n`);
  });

  it('is refused in Windows-1252, which would garble it', () => {
    const input = `# Größe\n${inline('echo Größe')}`;
    expect(refusalOf(Buffer.from(input, 'latin1'))).toBe('groups.yaml: line 1 is not UTF-8: save the file as UTF-8');
    expect(groupsOf(input).pools[0]?.cloudInit).toBe('echo Größe\n');
    expect(refusalOf(inline('echo \uFFFD'))).toContain('line 4 is not UTF-8');
  });
});

describe('refusals name the file, the pool and the field', () => {
  it.each<[object, string]>([
    [{ min: 4 }, 'min is 4, above max 3'],
    [{ min: -1 }, 'min is "-1": it must be a whole number'],
    [{ max: 2.5 }, 'max is "2.5"'],
    [{ max: undefined }, 'max is missing'],
    [{ max: [1] }, 'max must be a single value'],
    [{ serverType: 'cx23:x' }, 'serverType is "cx23:x"'],
    [{ serverlabels: {} }, 'it has the unknown key "serverlabels": write serverLabels'],
    [{ MAX: 3 }, 'it has the unknown key "MAX": write max'],
    [{ network: 'a' }, 'it has the unknown key "network": the keys are name, min'],
    [{ imagesForArch: { x86: 'a' } }, 'imagesForArch has the unknown key "x86"'],
    [{ image: undefined }, 'imagesForArch.amd64 is missing'],
    [{ labels: { 'a b': 'c' } }, 'labels has the key "a b"'],
    [{ labels: { a: 'b c' } }, 'labels.a is "b c"'],
    [{ labels: ['a=b'] }, 'labels must be a mapping'],
    [{ serverLabels: { 'hcloud/node-group': 'other' } }, 'serverLabels.hcloud/node-group is "other"'],
    [{ serverLabels: { 'hetzner.cloud/a': 'b' } }, 'serverLabels.hetzner.cloud/a has a prefix that Hetzner reserves'],
    [{ taints: ['a=b'] }, 'taints[0] is "a=b"'],
    [{ taints: [{ key: 'a', effect: 'noschedule' }] }, 'taints[0].effect is "noschedule"'],
    [{ taints: ['a=b:NoSchedule', 'a:NoSchedule'] }, 'taints has "a:NoSchedule" twice'],
    [{ subnetIPRange: '10.0.1.0' }, 'subnetIPRange is "10.0.1.0"'],
    [{ placementGroup: 'spread', max: 11 }, 'placementGroup "spread" holds 10 servers'],
    [{ cloudInitSecret: 'a/b/c' }, 'cloudInitSecret is a text of 5 characters: it must be the name of a Secret'],
  ])('%j', (change, text) => {
    expect(refusalOf({ pools: [{ ...pool, ...change }] })).toContain(`groups.yaml: pool "web": ${text}`);
  });

  it.each(['a_b', 'a:b', '-a', '', 'a'.repeat(47)])('the name %j', (name) => {
    expect(refusalOf({ pools: [{ ...pool, name }] })).toContain(`groups.yaml: pool "${name}": name is "${name}"`);
  });

  it('a pool that two documents have', () => {
    const document = JSON.stringify({ pools: [pool] });
    expect(refusalOf(`${document}\n---\n${document}`)).toContain('pool "web": name is repeated');
  });

  it("a pool's own images, which hide the global ones", () => {
    const arm = { ...pool, serverType: 'cax11', image: undefined, imagesForArch: { amd64: 'a' } };
    expect(refusalOf({ image: 'b', pools: [arm] })).toContain(
      'imagesForArch.arm64 is missing, which cax11 needs: set it in the pool, whose images replace the global ones whole',
    );
  });

  it('every mistake at once', () => {
    const pools = [
      { ...pool, min: 'x', mx: 1 },
      { ...pool, name: undefined },
    ];
    expect(refusalOf({ pools }).split('\n')).toEqual([
      expect.stringContaining('pool "web": it has the unknown key "mx": write max'),
      expect.stringContaining('pool "web": min is "x"'),
      expect.stringContaining('pool "#2": name is missing'),
    ]);
  });
});

describe('a file that is refused whole', () => {
  const levels = (first: string, next: (below: string) => string) =>
    Array.from({ length: 30 }, (_, n) => `a${n}: &a${n} ${n ? next(`*a${n - 1}`) : first}`).join('\n');

  it.each([
    ['empty', '', 'it has no pool'],
    ['of another kind', 'kind: ConfigMap', 'each document must be'],
    ['with a repeated key', 'image: a\nimage: b', 'line 2, column 1 is not valid YAML or JSON: a key is repeated'],
    ['in a fence', `\`\`\`yaml\n${yaml}\`\`\``, 'line 1, column 1 is not valid YAML or JSON: it is a Markdown fence'],
    [
      'from a web page',
      yaml.replace(' ', '\u00A0'),
      'line 1, column 1 is not valid YAML or JSON: it has a no-break space',
    ],
    [
      'with an open comment',
      `${'#\n'.repeat(2)}---\n{"image": "a"} /* b\n---\n${yaml}# */`,
      'line 4 opens a comment that never ends',
    ],
    ['with documents that disagree', `image: a\n---\n${yaml}`, 'imagesForArch differs between documents'],
    ['over 2 MiB', `${yaml}#${'x'.repeat(2 * 1024 * 1024)}`, 'it is larger than 2 MiB'],
    ['with endless escapes', `["${'\\n'.repeat(1e6)}"]`, 'each document must be'],
    ['with runaway aliases', levels('[x]', (below) => `[${below}, ${below}, ${below}]`), 'its YAML aliases expand'],
    ['with runaway merges', levels('{ x: y }', (below) => `{ <<: [${below}, ${below}] }`), 'its YAML aliases expand'],
    ['with a circular alias', 'pools: &a [*a]', 'pool "#1"'],
    ['with an alias to nothing', 'pools: *a', 'its YAML aliases expand to too much or lack an anchor'],
    ['with endless keys', Array.from({ length: 1e5 }, (_, n) => `k${n}: v`).join('\n'), 'it has too many entries'],
    ['with endless aliases', `a: &a x\nb: [${'*a,'.repeat(2000)}]`, 'it has too many entries'],
    ['with endless brackets', '['.repeat(1e6), 'it has too many entries'],
  ])('%s', (_, input, text) => {
    expect(refusalOf(input)).toContain(`groups.yaml: ${text}`);
  });
});

describe('a boot script in the wrong place is not quoted', () => {
  const token = 'abcdef.0123456789abcdef';
  it.each<string | object>([
    fixture('boot.sh'),
    `pools:\n  - cloudInit: |\n      a\n     join "${token}: [`,
    `pools:\n  - cloudInit: |${token}\n`,
    `pools: *${token}`,
    `join --token ${token}: now`,
    { pools: [{ ...pool, cloudInit: { runcmd: [token] } }] },
    { pools: [{ ...pool, cloudInitSecret: fixture('boot.sh') }] },
    { pools: [{ ...pool, cloudInitSecret: `curl -sfL https://get.k3s.io | K3S_TOKEN=${token} sh -` }] },
    { pools: [{ ...pool, cloudInitSecret: `join ${token}` }] },
    { pools: [{ ...pool, name: `join --token ${token}` }] },
    { pools: [{ ...pool, labels: { a: `TOKEN=${token} join` } }] },
    { pools: [{ ...pool, name: `#!/bin/sh\n${token}` }] },
  ])('case %#', (input) => {
    expect(refusalOf(input)).not.toContain('0123456789');
  });
});

describe('kops', () => {
  it('takes the workers that may be autoscaled', () => {
    expect(nodesFlags(groupsOf(kops))).toEqual(['--nodes=2:6:cpx32:hel1:nodes-hel1']);
  });

  it("gives servers kops' labels and the hash of their user data", () => {
    expect(JSON.parse(configure(kops, 'abc').json!).nodeConfigs['nodes-hel1']).toEqual({
      cloudInit: 'abc',
      imagesForArch: { amd64: 'ubuntu-24.04', arm64: 'ubuntu-24.04' },
      labels: { 'kops.k8s.io/instancegroup': 'nodes-hel1', 'node-role.kubernetes.io/node': '' },
      taints: [{ key: 'dedicated', value: 'web', effect: 'PreferNoSchedule' }],
      serverLabels: {
        team: 'shop',
        'hcloud/node-group': 'nodes-hel1',
        'kops.k8s.io/cluster': 'shop.example.com',
        'kops.k8s.io/instance-group': 'nodes-hel1',
        'kops.k8s.io/instance-role': 'Node',
        // The SHA-256 of "abc" is a published test vector.
        'kops.k8s.io/instance-userdata': 'sha256.ungWv48Bz-pBQUDeXa4iI7ADYaOWF3qctBD_YfIAFa0',
        'node-label.kops.k8s.io.kops.k8s.io/instancegroup': 'nodes-hel1',
        'node-label.kops.k8s.io.node-role.kubernetes.io/node': '',
      },
    });
  });

  it('reads an array and a List alike', () => {
    const items = parseAllDocuments(kops).map((document) => document.toJS());
    expect(groupsOf(items)).toEqual(groupsOf(kops));
    expect(groupsOf({ kind: 'List', items })).toEqual(groupsOf(kops));
  });

  it("lays a group's labels over its Cluster's", () => {
    const cluster = 'kind: Cluster\nspec: { cloudLabels: { team: all, env: live }, kubelet: { nodeLabels: { a: b } } }';
    expect(groupsOf(`${cluster}\n---\n${kops}`).pools).toMatchObject([
      { labels: { a: 'b' }, serverLabels: { team: 'shop', env: 'live', 'node-label.kops.k8s.io.a': 'b' } },
    ]);
  });

  it('takes the name of the Secret from an annotation', () => {
    const annotated = kops.replace('  name: nodes-hel1', '$&\n  annotations: { lotse/cloud-init-secret: join/sh }');
    expect(groupsOf(annotated).pools[0]?.cloudInitSecret).toEqual({ name: 'join', key: 'sh' });
  });

  it('names the label that a group without any lacks', () => {
    const bare = kops.replace(/^ {2}labels:\n( {4}.*\n)+/gm, '');
    expect(refusalOf(bare)).toContain('metadata.labels.kops.k8s.io/cluster is missing: add it');
  });

  it.each([
    ['minSize: 2', 'minSize: 7', 'spec.minSize is 7, above spec.maxSize 6'],
    ['nodeLabels', 'nodelabels', 'spec has the unknown key "nodelabels": write nodeLabels'],
    ['role: Node', 'role: Worker', 'spec.role is "Worker"'],
    ['  - hel1\n  taints', '    []\n  taints', 'spec.subnets'],
    ['kops.k8s.io/instancegroup', 'x'.repeat(50), 'spec.nodeLabels gives the server label'],
  ])('refuses %j changed to %j', (from, to, text) => {
    expect(refusalOf(kops.replace(from, to))).toContain(`groups.yaml: pool "nodes-hel1": ${text}`);
  });
});
