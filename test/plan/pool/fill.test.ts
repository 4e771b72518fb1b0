import { describe, expect, it } from 'vitest';
import { MINUTE } from '../../../lib/time.js';
import { forecast } from '../../../plan/pool/forecast.js';
import { makerLabels } from '../../../plan/pool/marks.js';
import { Scene } from './scene.js';

const soldOut = { code: 'resource_unavailable', message: 'none left' };
const places = (scene: Scene) => scene.servers.map(({ type, location }) => `${type} ${location}`);

it('fills a pool to its minimum, notes each joining, and is then silent', () => {
  const scene = new Scene(1).run(MINUTE);
  expect(scene.kinds).toEqual(['createServer', 'createServer', 'noteJoined', 'noteJoined']);
  const { stored } = scene;
  expect(scene.run(60 * MINUTE)).toMatchObject({ made: { length: 4 }, reasons: [], stored });
});

it("neither counts nor touches a server of another cluster's pool of the same name", () => {
  const scene = new Scene(0, { min: 1, max: 1, image: '2', rollout: 'replace' });
  scene.addServer({ name: 'autoscaled' });
  scene.addServer({ name: 'theirs', labels: makerLabels('them') });
  expect(scene.run(60 * MINUTE).kinds).toEqual(['createServer', 'noteJoined']);
});

it('does not delete or replace a server whose Node was deleted by hand', () => {
  const scene = new Scene(2).run(MINUTE);
  scene.nodes.pop();
  expect(scene.run(60 * MINUTE)).toMatchObject({ servers: { length: 3 }, reasons: ['ServerWithoutNode'] });
  expect(scene.count('deleteServer')).toBe(0);
});

describe('a server that never joins', () => {
  const stopped = () => Object.assign(new Scene(2), { badImages: [1] }).run(120 * MINUTE);

  it('is deleted after 15 minutes, and two in a row stop the pool', () => {
    const scene = Object.assign(new Scene(2), { badImages: [1] });
    expect(scene.run(14 * MINUTE).kinds).toEqual(['createServer']);
    expect(scene.run(MINUTE).kinds).toEqual(['createServer', 'deleteServer', 'createServer']);
    expect(stopped()).toMatchObject({ made: { length: 4 }, servers: { length: 2 }, reasons: ['ServersDoNotJoin'] });
  });

  it.for<[string, (scene: Scene) => unknown]>([
    ['an edit', (scene) => scene.edit({ max: 6 })],
    ['a new boot script', (scene) => (scene.extra.script = { version: '2' })],
    ['a resync', (scene) => scene.resync()],
  ])('stops the pool until %s', ([, cure]) => {
    const scene = Object.assign(stopped(), { badImages: [] });
    cure(scene);
    expect(scene.run(MINUTE)).toMatchObject({ servers: { length: 3 }, reasons: [] });
  });

  it.for<[string, (scene: Scene, name: string) => unknown]>([
    ['protection', (scene, name) => (scene.server(name).protected = true)],
    [
      'a volume that names it',
      ({ volumes }, name) => {
        const terms = [[{ key: 'kubernetes.io/hostname', operator: 'In', values: [name] }]];
        volumes.push({ name: 'pv', isBound: true, isRetained: false, isOnHost: true, terms });
      },
    ],
  ])('is kept for %s', ([, arrange]) => {
    const scene = Object.assign(new Scene(2), { badImages: [1] }).run();
    arrange(scene, scene.servers[2]!.name);
    expect(scene.run(60 * MINUTE)).toMatchObject({ kinds: ['createServer'], reasons: ['RolloutHeldBack'] });
  });

  it('is deleted although the record has been lost', () => {
    const scene = Object.assign(new Scene(2), { badImages: [1] }).run();
    scene.stored = '{"broken';
    expect(scene.run(15 * MINUTE).kinds).toEqual(['createServer', 'deleteServer', 'createServer']);
  });
});

describe('out of stock', () => {
  const fallback = [{ serverType: 'cpx32' }, { location: 'hel1' }, { serverType: 'cx33' }];
  const without = (changes: object, ...keys: string[]) => {
    const scene = new Scene(0, { min: 1, fallback, ...changes });
    scene.deny = ({ serverType, location }) => (keys.includes(`${serverType} ${location}`) ? soldOut : undefined);
    return scene.run(MINUTE);
  };

  it('tries the fallbacks in order, within the price', () => {
    expect(places(without({}, 'cx23 fsn1'))).toEqual(['cpx32 fsn1']);
    expect(places(without({ maxMonthlyPrice: 10 }, 'cx23 fsn1'))).toEqual(['cx23 hel1']);
    expect(places(without({ maxMonthlyPrice: 10 }, 'cx23 fsn1', 'cx23 hel1'))).toEqual(['cx33 fsn1']);
  });

  it('keeps a server of a fallback type', () => {
    expect(without({ rollout: 'replace' }, 'cx23 fsn1').run(60 * MINUTE).made).toHaveLength(2);
  });

  it('waits five minutes once all are sold out, and is blocked if none is allowed', () => {
    const scene = without({ maxMonthlyPrice: 5 }, 'cx23 fsn1', 'cx23 hel1');
    expect(scene.plan().problems).toMatchObject([{ reason: 'OutOfStock', retryAt: scene.now + 4 * MINUTE }]);
    scene.deny = () => undefined;
    expect(places(scene.run(4 * MINUTE))).toEqual(['cx23 fsn1']);
    expect(without({ maxMonthlyPrice: 4 }).reasons).toEqual(['NoUsableServerType']);
  });

  it('deletes a server whose placement failed after the 201, and goes on with the fallback', () => {
    const scene = new Scene(0, { min: 1, fallback });
    scene.deny = ({ serverType }) =>
      serverType === 'cx23' ? { code: 'placement_error', message: 'no host', hasLeftServer: true } : undefined;
    expect(places(scene.run(MINUTE))).toEqual(['cpx32 fsn1']);
    expect(scene.count('deleteServer')).toBe(1);
  });

  it('stops after two creations that failed for another reason', () => {
    const scene = new Scene(2);
    scene.deny = () => ({ code: 'action_failed', message: 'failed', hasLeftServer: true });
    expect(scene.run(60 * MINUTE)).toMatchObject({
      kinds: ['deleteServer', 'deleteServer'],
      reasons: ['ServersDoNotJoin'],
    });
  });

  it.for([
    ['QuotaExceeded', { code: 'resource_limit_exceeded' }],
    ['PlacementGroupFull', { code: 'service_error', isPlacementGroupFull: true }],
    ['PlacementGroupFull', { code: 'placement_error', isPlacementGroupFull: true }],
    ['ServerRefused', { code: 'invalid_input' }],
  ] as const)('is blocked with %s, and tries no fallback', ([reason, denial]) => {
    const scene = new Scene(2, { fallback });
    let requests = 0;
    scene.deny = () => (requests++, { message: 'no', ...denial });
    expect(scene.run(9 * MINUTE).plan()).toMatchObject({ problems: [{ severity: 'blocked', reason }], recheck: true });
    expect(requests).toBe(1);
    scene.deny = () => undefined;
    expect(scene.run(2 * MINUTE).servers).toHaveLength(3);
  });
});

it('creates nothing without its image', () => {
  expect(new Scene(2, { image: '9' }).run(MINUTE)).toMatchObject({
    made: [],
    reasons: expect.arrayContaining(['ImageNotFound']),
  });
});

it('forecasts what an edit would create, erase and cost', () => {
  const changesOf = (edit: object) => {
    const scene = new Scene(2, { min: 2 }).run().edit(edit);
    for (const one of scene.servers) one.monthlyPrice = { net: 5, gross: 5 };
    return forecast(scene.situation).changes.map(({ removal, monthlyPrice }) => [
      removal,
      monthlyPrice?.from?.net,
      monthlyPrice?.to?.net,
    ]);
  };
  expect(changesOf({ image: '2' })).toEqual([]);
  expect(changesOf({ min: 3 })).toEqual([[false, undefined, 5]]);
  expect(changesOf({ image: '2', rollout: 'rebuild' })).toEqual(Array(2).fill([true, undefined, undefined]));
  expect(changesOf({ serverType: 'cx33', rollout: 'replace', min: 1, max: 1 })).toEqual([
    [true, 5, undefined],
    [true, 5, 8],
  ]);
});
