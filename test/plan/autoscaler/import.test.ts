import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { nodesFlags, planConfig } from '../../../plan/autoscaler/config.js';
import { importGroups } from '../../../plan/autoscaler/import.js';
import { bootScriptSecretOf } from '../../../plan/autoscaler/pool.js';
import { configure, fixture, groupsOf, messages, pool, refusalOf } from './support.js';

const config = fixture('cluster-config.json');
const flags = ['0:5:cpx32:fsn1:web-fsn1', '0:5:CPX32:HEL1:web-hel1', '--nodes=1:3:cax21:nbg1:batch'];
const base64 = (text: string) => Buffer.from(text).toString('base64');
const run = (input: string, nodes = flags) => importGroups({ name: 'config', bytes: Buffer.from(input) }, nodes);

function generate(text: string | undefined) {
  const groups = groupsOf(text!);
  const scripts = new Map(groups.pools.map((one) => [one, { origin: 'inline', bytes: Buffer.from(one.cloudInit!) }]));
  return { json: planConfig(groups, scripts, 'json').json!, flags: nodesFlags(groups) };
}

describe('a pool in several locations', () => {
  const web = { ...pool, location: undefined };

  it.each(['location', 'locations'])('is one of the autoscaler in each, under %s', (key) => {
    const groups = groupsOf({ pools: [{ ...web, [key]: ['fsn1', 'HEL1'] }] });
    expect(nodesFlags(groups)).toEqual(['--nodes=0:3:cx23:fsn1:web-fsn1', '--nodes=0:3:cx23:hel1:web-hel1']);
    expect(groups.pools.map((one) => bootScriptSecretOf(one).name)).toEqual(['web-cloud-init', 'web-cloud-init']);
  });

  it('has its suffix in a list of one, so that a second location renames nothing', () => {
    expect(groupsOf({ pools: [{ ...web, location: ['fsn1'] }] }).pools).toMatchObject([{ name: 'web-fsn1' }]);
  });

  it.each([
    [{}, 'location is missing'],
    [{ location: [] }, 'location is empty'],
    [{ location: ['fsn1', 'FSN1'] }, 'location names a location twice'],
    [{ location: 'fsn1, hel1' }, 'location is "fsn1, hel1": it must be a location'],
    [{ location: 'fsn1', locations: ['hel1'] }, 'has both location and locations'],
    [{ location: ['fsn1'], name: 'a'.repeat(42) }, 'name is too long with its location'],
    [{ location: ['fsn1', 'hel1'], max: 6, placementGroup: 'spread' }, 'its pools may grow to 12'],
  ])('refuses %j', (edit, message) => {
    expect(refusalOf({ pools: [{ ...web, ...edit }] })).toContain(message);
  });
});

describe('an import', () => {
  it('reads keys in any case, and joins pools that differ only in their location', () => {
    const { text, problems } = run(config);
    expect(problems).toEqual([]);
    expect(parse(text!)).toMatchObject({
      imagesForArch: { amd64: 'ubuntu-24.04' },
      pools: [
        { name: 'web', serverType: 'cpx32', location: ['fsn1', 'hel1'], labels: { runtime: '1.10' } },
        { name: 'batch', min: 1, image: '4711', taints: [{ key: 'spot', value: 'true', effect: 'NoExecute' }] },
      ],
    });
    expect(generate(text).flags).toEqual(flags.map((flag) => flag.toLowerCase().replace(/^\d/, '--nodes=$&')));
  });

  it('keeps pools apart that differ in more', () => {
    const { text } = run(config, flags.with(1, '0:9:cpx32:hel1:web-hel1'));
    expect(parse(text!).pools).toMatchObject([{ name: 'web-fsn1' }, { name: 'web-hel1', max: 9 }, { name: 'batch' }]);
  });

  it("takes the variable's base64, wrapped or as a Secret holds it", () => {
    for (const input of [base64(config), base64(config).replace(/.{76}/g, '$&\n'), base64(base64(config))]) {
      expect(run(input).text).toBe(run(config).text);
    }
  });

  it('generates what it was given, whatever a boot script holds', () => {
    const nodes = nodesFlags(groupsOf(fixture('groups.yaml')));
    const piece = fc.constantFrom(...' \t\n\r#:"\'\\/*é😀\u0085\u009b\u2028\uFEFFa', '---', '...', '\n\n', '  ');
    const property = fc.property(fc.array(piece, { maxLength: 40 }), piece, (pieces, first) => {
      const { json } = configure(fixture('groups.yaml'), `${first}join ${pieces.join('')}`, 'json');
      expect(generate(run(json!, nodes).text)).toEqual({ json, flags: nodes });
    });
    fc.assert(property, { seed: 14, numRuns: 30, examples: [[['\u2028', '\uFEFF'], 'a']] });
  });

  it('can leave the boot scripts to a Secret', () => {
    const source = { name: 'config.json', bytes: Buffer.from(config) };
    const { text, scripts, hasScripts } = importGroups(source, flags, { secret: 'boot' });
    const inline = groupsOf(run(config).text!).pools;
    const found = groupsOf(text!).pools.map(({ cloudInitSecret: at }) => [at!.name, scripts![at!.key!]]);
    expect([hasScripts, found]).toEqual([false, inline.map(({ cloudInit }) => ['boot', cloudInit])]);
  });

  it('gives one file whatever the order of keys, and warns of a missing boot script', () => {
    const reversed = (_: string, value: object) =>
      value?.constructor === Object ? Object.fromEntries(Object.entries(value).reverse()) : value;
    expect(run(JSON.stringify(JSON.parse(config), reversed)).text).toBe(run(config).text);
    expect(messages(run(config.replace(/"CloudInit.*/, '')))).toContain('pool "batch": it has no cloudInit');
  });

  it('warns of what the autoscaler does not use', () => {
    const result = run(config.replace('placementGroup', 'placement_group'), flags.slice(1));
    expect(messages(result)).toContain('pool "batch": the autoscaler ignores the key "placement_group"');
    expect(messages(result)).toContain('the pool "web-fsn1" has no --nodes flag');
    expect(result.text).not.toMatch(/spread|fsn1/);
  });

  it.each([
    [config, ['0:5:cpx32:web'], 'it must be min:max:type:location:name'],
    [config, ['0:5:cpx32:fsn1:constructor'], 'is not among nodeConfigs'],
    [config, ['5:0:cpx32:fsn1:web-fsn1'], 'min is 5, above max 0'],
    [config, [flags[0]!, flags[0]!], 'twice'],
    [config.replace('NoExecute', 'Never'), flags, 'taints[0].effect is "Never"'],
    [config.slice(0, -4), flags, 'is not valid YAML or JSON'],
    ['{}', flags, 'nodeConfigs is missing'],
    ['', flags, "neither the autoscaler's JSON nor its base64"],
    [base64('#!/bin/sh\njoin --token abc\n'), flags, "neither the autoscaler's JSON nor its base64"],
  ])('refuses, and shows no boot script (%#)', (input, nodes, message) => {
    const result = run(input, nodes);
    expect(messages(result)).toContain(message);
    expect(messages(result)).not.toContain('abc');
    expect(result.text).toBeUndefined();
  });
});
