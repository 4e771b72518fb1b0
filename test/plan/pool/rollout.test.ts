import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import type { Volume } from '../../../kube/volumes.js';
import type { Pod } from '../../../kube/workload.js';
import { MINUTE, SECOND } from '../../../lib/time.js';
import { withChange } from '../../../plan/node/changes.js';
import { blocked } from '../../../plan/problem.js';
import { recordPatch, type RepairRecord } from '../../../plan/repair/record.js';
import { pod } from '../repair/scene.js';
import { image, Scene } from './scene.js';

const methods = ['replace', 'rebuild'] as const;
const rolling = (rollout: string, members = 3) =>
  new Scene(members, { min: members, rollout }).run().edit({ image: '2' });
const cordoned = (scene: Scene) => scene.nodes.filter((one) => one.cordoned).map(({ name }) => name);

function noteRepair(scene: Scene, name: string, phase: RepairRecord['phase'], attempts: number): void {
  const dead = scene.node(name);
  const patch = recordPatch({ phase, since: 0, attempts, uid: dead.uid });
  Object.assign(dead, withChange(dead, { kind: 'relabel', patch }), { ready: false });
}

describe('out of date', () => {
  it("is not caused by an upgrade: the digest of a pool's entry is the one that earlier releases stored", () => {
    expect(new Scene().run().record.edit).toBe('225eea60d37a');
  });

  it('is only reported unless the pool says how to roll', () => {
    expect(new Scene(3, { image: '2' }).run(60 * MINUTE)).toMatchObject({ made: [], reasons: ['OutOfDate'] });
  });

  it('is not a server whose image is unknown, nor one with an old boot script', () => {
    const scene = rolling('replace');
    for (const one of scene.servers) one.image = undefined;
    scene.extra.script = { version: '2' };
    expect(scene.run(60 * MINUTE)).toMatchObject({ made: [], reasons: [] });
  });

  it('takes an edit: a selector is resolved once, and a newer snapshot on a server is current too', () => {
    const scene = Object.assign(new Scene(3, { image: 'golden', rollout: 'rebuild' }), {
      images: [image(1, { golden: '' })],
    });
    scene.run().images.push(image(2, { golden: '' }));
    scene.server('old-1').image = scene.images[1];
    expect(scene.run(60 * MINUTE).made).toEqual([]);
    expect(scene.edit({ max: 6 }).run(5 * MINUTE).imageIds).toEqual([2, 2, 2]);
    expect(scene.count('rebuildServer')).toBe(2);
  });

  it.for(methods)('is every server that predates the revision, under %s', (rollout) => {
    const scene = new Scene(3, { rollout, revision: 'a' }).run(MINUTE);
    expect(scene.made).toEqual([]);
    expect(
      scene
        .edit({ revision: 'b' })
        .run(10 * MINUTE)
        .count('deleteNode'),
    ).toBe(3);
    expect(
      scene
        .edit({ max: 6 })
        .run(10 * MINUTE)
        .count('deleteNode'),
    ).toBe(3);
  });

  it('ends when the revision is changed back', () => {
    const scene = new Scene(3, { revision: 'a' }).run();
    expect([scene.edit({ revision: 'b' }).reasons, scene.edit({ revision: 'a' }).reasons]).toEqual([['OutOfDate'], []]);
  });

  it('needs replace for a change of type, and a retired type is reported', () => {
    const scene = new Scene(3, { rollout: 'rebuild', serverType: 'cx33' });
    scene.server('old-1').typeUnavailableAfter = 0;
    expect(scene.run(MINUTE)).toMatchObject({ made: [], reasons: ['OutOfDate', 'RetiredServerType'] });
    expect(scene.plan().problems[0]?.message).toContain('rollout: replace');
    expect(scene.edit({ rollout: 'replace' }).run(5 * MINUTE).servers).toMatchObject(Array(3).fill({ type: 'cx33' }));
  });
});

describe('replace', () => {
  it('creates, waits, drains and deletes, one server at a time', () => {
    const scene = rolling('replace').run(5 * MINUTE);
    expect(scene.kinds).toEqual(
      Array(3).fill(['createServer', 'noteJoined', 'cordon', 'evictPods', 'deleteServer', 'deleteNode']).flat(),
    );
    expect(scene).toMatchObject({ imageIds: [2, 2, 2], mostServers: 4, reasons: [] });
  });

  it.for<[string, (scene: Scene, name: string) => unknown]>([
    ['is not Ready', (scene, name) => (scene.node(name).ready = false)],
    [
      'has no route',
      (scene, name) => ((scene.node(name).podCidrs = ['10.244.1.0/24']), (scene.extra.hasRoutes = true)),
    ],
    ['is not healthy', (scene, name) => scene.traffic.set(name, [{ service: 'default/web', state: 'joining' }])],
  ])('drains nothing while the new Node %s, and in the end drains and deletes that one', ([, spoil]) => {
    const scene = rolling('replace').run();
    scene.boot();
    spoil(scene, scene.servers[3]!.name);
    expect(cordoned(scene.run(14 * MINUTE))).toEqual([]);
    expect(scene.run(60 * MINUTE)).toMatchObject({ imageIds: [1, 1, 1], reasons: ['RolloutHalted', 'OutOfDate'] });
    expect(scene.kinds).toEqual(['createServer', 'noteJoined', 'cordon', 'evictPods', 'deleteServer', 'deleteNode']);
  });

  it('halts at the first server that never joins, until a resync', () => {
    const scene = Object.assign(rolling('replace'), { badImages: [2] }).run(120 * MINUTE);
    expect(scene).toMatchObject({ kinds: ['createServer', 'deleteServer'], reasons: ['RolloutHalted', 'OutOfDate'] });
    expect(
      Object.assign(scene, { badImages: [] })
        .resync()
        .run(5 * MINUTE).imageIds,
    ).toEqual([2, 2, 2]);
  });

  it('keeps its new server for the next member if a pod comes to hold this one back', () => {
    const scene = rolling('replace', 2).run();
    const barePod = [pod({ controller: undefined })];
    for (let round = 0; round < 3; round++) {
      for (const name of ['old-1', 'old-2']) scene.pods.set(name, barePod);
      scene.run(MINUTE).guarded = ['default/db-0'];
      scene.pods.set('old-2', [pod()]);
      expect(cordoned(scene.run(MINUTE))).toEqual(['old-2']);
    }
    expect([scene.count('createServer'), scene.count('deleteServer')]).toEqual([1, 0]);
    scene.pods.set('old-2', barePod).set('old-1', []);
    expect(scene.run(MINUTE).servers).toMatchObject([{ name: 'old-2' }, { image: { id: 2 } }]);
  });

  it('deletes that spare server if the edit is taken back', () => {
    const scene = rolling('replace', 1).run();
    scene.pods.set('old-1', [pod({ controller: undefined })]);
    expect(scene.run(MINUTE).imageIds).toEqual([1, 2]);
    expect(scene.edit({ image: '1' }).run(MINUTE)).toMatchObject({ imageIds: [1], reasons: [] });
  });

  it('deletes a new server that appears only after its rollout was taken back', () => {
    const scene = rolling('replace', 1);
    scene.step('unheard');
    const late = scene.servers.pop()!;
    scene.edit({ image: '1' }).run(MINUTE);
    scene.servers.push(late);
    expect(scene.run(5 * MINUTE)).toMatchObject({ servers: [{ name: 'old-1' }], reasons: [] });
    expect(scene.record.spare).toBeUndefined();
  });

  it('deletes the new server of a rollout that was taken back once a brake on it has lifted', () => {
    const scene = Object.assign(rolling('replace', 1), { guarded: ['default/on-old-1'] }).run(MINUTE);
    const { name } = scene.servers.at(-1)!;
    scene.pods.set(name, [pod({ controller: undefined })]);
    expect(scene.edit({ image: '1' }).run(MINUTE).imageIds).toEqual([1, 2]);
    scene.pods.set(name, []);
    expect(scene.run(MINUTE)).toMatchObject({ servers: [{ name: 'old-1' }], reasons: [] });
  });

  it.for(methods)('goes on under %s past a leftover server that a brake holds, and does not use it', (rollout) => {
    const scene = Object.assign(rolling('replace', 1), { guarded: ['default/on-old-1'] }).run(MINUTE);
    const leftOver = Object.assign(scene.servers.at(-1)!, { protected: true });
    Object.assign(scene.edit({ image: '1' }), { guarded: [] }).run(MINUTE);
    scene.images.push(image(3));
    expect(
      scene
        .edit({ image: '3', rollout })
        .run(5 * MINUTE)
        .imageIds.sort(),
    ).toEqual([2, 3]);
    leftOver.protected = false;
    expect(scene.run(MINUTE)).toMatchObject({ imageIds: [3], reasons: [] });
  });

  it('keeps the old server if the new Node dies during the drain', () => {
    const scene = Object.assign(rolling('replace', 1), { guarded: ['default/on-old-1'] }).run(MINUTE);
    scene.nodes.at(-1)!.ready = false;
    Object.assign(scene, { guarded: [] }).run(60 * MINUTE);
    expect([scene.imageIds, cordoned(scene), scene.reasons]).toEqual([[1], [], ['RolloutHalted', 'OutOfDate']]);
  });

  it('keeps every old server while the type is sold out', () => {
    const scene = rolling('replace');
    scene.deny = () => ({ code: 'resource_unavailable', message: 'none' });
    expect(scene.run(60 * MINUTE)).toMatchObject({ made: [], reasons: ['OutOfStock', 'OutOfDate'] });
  });

  it('replaces a member whose repair gave up, although its kubelet never confirms an eviction', () => {
    const scene = new Scene(3, { rollout: 'replace' });
    noteRepair(scene, 'old-2', 'running', 2);
    scene.pods.set('old-2', [pod({ deleting: true, graceEndsAt: scene.now + 5 * MINUTE })]);
    expect(scene.run(4 * MINUTE).server('old-2')).toBeDefined();
    expect(scene.run(2 * MINUTE).servers.map(({ name }) => name)).toEqual([
      'old-1',
      'old-3',
      expect.stringMatching(/^web-/),
    ]);
  });

  it('removes a surplus over max, newest first, which no other pool does', () => {
    const names = (rollout?: string) =>
      new Scene(4, { min: 1, max: 2, rollout }).run(MINUTE).servers.map(({ name }) => name);
    expect(names('replace')).toEqual(['old-1', 'old-2']);
    for (const rollout of ['rebuild', undefined]) expect(names(rollout)).toHaveLength(4);
  });
});

describe('rebuild', () => {
  it('drains, rebuilds, deletes the old Node and waits, and keeps each server', () => {
    const scene = rolling('rebuild').run(5 * MINUTE);
    expect(scene.kinds).toEqual(Array(3).fill(['cordon', 'evictPods', 'rebuildServer', 'deleteNode']).flat());
    expect(scene).toMatchObject({ imageIds: [2, 2, 2], mostServers: 3, reasons: [] });
  });

  it('takes a server with a bad image back to its former one, and halts', () => {
    const scene = Object.assign(rolling('rebuild'), { badImages: [2] }).run(120 * MINUTE);
    expect(scene).toMatchObject({ imageIds: [1, 1, 1], nodes: { length: 6 }, reasons: ['RolloutHalted', 'OutOfDate'] });
    expect(scene.count('rebuildServer')).toBe(2);
  });

  it('goes back although the reply to the rebuild was lost', () => {
    const scene = Object.assign(rolling('rebuild'), { badImages: [2] });
    while (scene.count('rebuildServer') === 0) scene.step('unheard');
    expect(scene.run(120 * MINUTE).imageIds).toEqual([1, 1, 1]);
  });

  it('starts no further rebuild while a Node that it has rebuilt is dead', () => {
    const scene = rolling('rebuild');
    scene.pods.set('old-2', [pod({ controller: undefined })]).set('old-1', [pod({ controller: undefined })]);
    scene.run(MINUTE).node('old-3').ready = false;
    scene.pods.clear();
    expect(scene.run(60 * MINUTE)).toMatchObject({ imageIds: [1, 1, 2], reasons: ['PoolHeldBack', 'OutOfDate'] });
  });

  it('costs one Node if the former image is gone', () => {
    const scene = Object.assign(rolling('rebuild'), { badImages: [2] }).run(MINUTE);
    scene.rebuildRefusal = 'image not found';
    expect(scene.run(120 * MINUTE).nodes).toHaveLength(5);
    expect([scene.count('rebuildServer'), scene.record.halt]).toEqual([1, expect.stringContaining('image not found')]);
    expect(scene.edit({ rollout: null }).run(MINUTE)).toMatchObject({
      servers: { length: 3 },
      reasons: ['ServerWithoutNode', 'OutOfDate'],
    });
  });

  it('does not go on from a record that a backup has brought from another cluster', () => {
    const scene = Object.assign(rolling('rebuild'), { badImages: [2] }).run(MINUTE);
    scene.stored = scene.stored!.replace('"cluster":"us"', '"cluster":"them"');
    expect(
      scene
        .edit({ rollout: null, min: 0 })
        .run(60 * MINUTE)
        .count('rebuildServer'),
    ).toBe(1);
  });

  it('lifts its cordon and halts if Hetzner refuses', () => {
    const scene = Object.assign(rolling('rebuild'), { rebuildRefusal: 'too large' }).run(60 * MINUTE);
    expect(scene).toMatchObject({
      kinds: ['cordon', 'evictPods', 'uncordon'],
      reasons: ['RolloutHalted', 'OutOfDate'],
    });
  });

  it('keeps a Node that the new kubelet has taken over while Lotse was away', () => {
    const scene = rolling('rebuild', 1);
    while (scene.count('rebuildServer') === 0) scene.step();
    scene.node('old-1').bootId = 'new';
    expect(scene.run().kinds.slice(3)).toEqual(['uncordon']);
    expect(scene.record.rollout).toBeUndefined();
  });
});

describe.for(methods)('a drain under %s', (method) => {
  const draining = (arrange: (scene: Scene) => unknown) => {
    const scene = rolling(method, 1);
    arrange(scene);
    return scene.run(MINUTE);
  };
  const isUntouched = (scene: Scene) => scene.server('old-1')?.image?.id === 1;

  it('obeys a PodDisruptionBudget for as long as it takes, and names the pod', () => {
    const scene = draining((it) => it.guarded.push('default/on-old-1')).run(600 * MINUTE);
    const held = { reason: 'DrainHeldUp', message: expect.stringContaining('default/on-old-1') };
    expect(scene.plan().problems[0]).toMatchObject({ ...held, wait: { phase: `${method}Server: evict` } });
    expect(Object.assign(scene, { guarded: [] }).run(MINUTE).imageIds).toEqual([2]);
  });

  it('waits for volumes to detach', () => {
    const scene = draining((it) => it.attachments.set('old-1', ['csi-1']));
    expect(isUntouched(scene.run(600 * MINUTE))).toBe(true);
    scene.attachments.clear();
    expect(scene.run(MINUTE).imageIds).toEqual([2]);
  });

  it('waits for a target that is leaving, and only reports one that cannot', () => {
    const withTarget = (state: 'leaving' | 'staying') => (scene: Scene) =>
      scene.traffic.set('old-1', [{ service: 'a/b', state }]);
    expect(draining(withTarget('leaving')).count('evictPods')).toBe(0);
    expect(isUntouched(draining(withTarget('staying')))).toBe(false);
    const scene = rolling(method, 1);
    withTarget('staying')(scene);
    while (scene.count('evictPods') === 0) {
      scene.step();
      scene.boot();
    }
    expect(scene.reasons).toContain('TargetStays');
  });

  it('leaves DaemonSets, static and finished pods, and evicts critical pods last', () => {
    const pods: Partial<Pod>[] = [
      { key: 'dns', isCritical: true },
      { key: 'app' },
      { key: 'cni', controller: 'DaemonSet' },
      { key: 'static', controller: undefined, isMirror: true },
      { key: 'done', controller: undefined, isFinished: true },
    ];
    const { made } = draining((it) => it.pods.set('old-1', pods.map(pod)));
    expect(made.flatMap((change) => (change.kind === 'evictPods' ? [change.pods] : []))).toEqual([['app'], ['dns']]);
  });

  it.for<[string, (scene: Scene) => unknown]>([
    ['the edit is taken back', (scene) => scene.edit({ image: '1' })],
    ['rollout is taken out', (scene) => scene.edit({ rollout: null })],
    ['the server gets protection', (scene) => (scene.server('old-1').protected = true)],
    ["the server loses the pool's label", (scene) => (scene.edit({ min: 0 }).server('old-1').labels = {})],
  ])('is undone, with no server too many, if %s', ([, happen]) => {
    const scene = draining((it) => it.guarded.push('default/on-old-1'));
    expect(cordoned(scene)).toEqual(['old-1']);
    happen(scene);
    expect([cordoned(Object.assign(scene, { guarded: [] }).run(5 * MINUTE)), scene.imageIds]).toEqual([[], [1]]);
  });

  it("leaves a person's cordon in place", () => {
    const scene = draining((it) => (it.guarded.push('default/on-old-1'), (it.node('old-1').cordoned = true)));
    expect(cordoned(scene.edit({ image: '1' }).run(5 * MINUTE))).toEqual(['old-1']);
  });
});

describe.for(methods)('brakes under %s', (method) => {
  const volume = (changes: Partial<Volume>): Volume => ({
    name: 'pv',
    isBound: true,
    isRetained: false,
    isOnHost: false,
    terms: [[{ key: 'kubernetes.io/hostname', operator: 'In', values: ['old-2'] }]],
    ...changes,
  });
  const withPod = (changes: Partial<Pod>) => (scene: Scene) => scene.pods.set('old-2', [pod(changes)]);
  const annotated = (key: string) => (scene: Scene) => (scene.node('old-2').annotations = { [key]: 'true' });
  const inRack = [[{ key: 'rack', operator: 'In', values: ['7'] }]];

  // prettier-ignore
  it.for<[string, (scene: Scene) => unknown]>([
    ['a bound volume that is not mounted', (s) => s.volumes.push(volume({}))],
    ['a retained volume', (s) => s.volumes.push(volume({ isBound: false, isRetained: true }))],
    ['a local volume by another label', (s) => (s.volumes.push(volume({ isOnHost: true, terms: inRack })), (s.node('old-2').labels = { rack: '7' }))],
    ['a hostPath volume in use', (s) => (s.volumes.push(volume({ isOnHost: true, terms: [], claim: 'a/b' })), withPod({ claims: ['a/b'] })(s))],
    ['a pod without a controller', withPod({ controller: undefined })],
    ['a pod that is not safe to evict', withPod({ annotations: { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false' } })],
    ['a pod that is not to be disrupted', withPod({ annotations: { 'karpenter.sh/do-not-disrupt': 'true' } })],
    ["the autoscaler's mark", annotated('cluster-autoscaler.kubernetes.io/scale-down-disabled')],
    ["Karpenter's mark", annotated('karpenter.sh/do-not-disrupt')],
    ['a pause of its Node', annotated('lotse/paused')],
    ['protection', (s) => (s.server('old-2').protected = true)],
    ['protection that is unknown', (s) => (s.server('old-2').protected = undefined)],
    ['a control-plane role', (s) => (s.node('old-2').labels = { 'node-role.kubernetes.io/control-plane': '' })],
    ['Lotse, which no other Node can take', withPod({ name: 'lotse', nodeSelector: { only: 'here' } })],
  ])('a member with %s stays, and the others go on', ([, arrange]) => {
    const scene = rolling(method);
    arrange(scene);
    expect(scene.run(5 * MINUTE).servers.filter((one) => one.image?.id === 1)).toMatchObject([{ name: 'old-2' }]);
    expect([scene.servers.length, scene.reasons, scene.plan().recheck]).toEqual([3, ['RolloutHeldBack', 'OutOfDate'], true]);
  });

  it("neither a volume of Hetzner's, a free one, nor Lotse with somewhere to go holds a member", () => {
    const scene = rolling(method);
    scene.node('old-2').labels = { rack: '7' };
    scene.volumes.push(volume({ terms: inRack }), volume({ isBound: false }));
    withPod({ name: 'lotse' })(scene);
    expect(scene.run(5 * MINUTE).imageIds).toEqual([2, 2, 2]);
  });

  it.for<[string, (scene: Scene) => unknown]>([
    ['a repair runs', (scene) => noteRepair(scene, 'cp-1', 'draining', 1)],
    ['over 20% of the Nodes are unhealthy', (scene) => scene.nodes.slice(0, 3).map((one) => (one.ready = false))],
    ['the boot script is missing', (scene) => (scene.extra.script = { problem: blocked('BootScriptMissing', '') })],
  ])('nothing starts while %s', ([, arrange]) => {
    for (const scene of [rolling(method), rolling(method).edit({ min: 4 })]) {
      arrange(scene);
      expect(scene.run(60 * MINUTE).made).toEqual([]);
    }
  });

  it('a halt in one location of an entry holds the others', () => {
    const scene = rolling(method);
    scene.extra.siblings = new Map([['web-hel1', { ...scene.record, halt: 'it failed' }]]);
    expect(scene.run(MINUTE)).toMatchObject({ made: [], reasons: ['RolloutHalted', 'OutOfDate'] });
  });
});

it.for(methods)(
  'through any crashes, %s erases only what is drained, does so once, and leaves no server too many',
  (method) => {
    const happenings = fc.constantFrom('step', 'step', 'lost', 'unheard', 'boot', 'wait');
    const property = fc.property(fc.array(happenings, { maxLength: 40, size: 'max' }), (story) => {
      const scene = rolling(method);
      for (const happening of story) {
        if (happening === 'boot') scene.boot();
        else if (happening === 'wait') scene.now += 20 * SECOND;
        else scene.step(happening === 'step' ? undefined : happening);
      }
      expect(scene.run(5 * MINUTE)).toMatchObject({ imageIds: [2, 2, 2], nodes: { length: 6 }, reasons: [] });
      expect([cordoned(scene), scene.mostServers]).toEqual([[], method === 'replace' ? 4 : 3]);
      expect(scene.count('createServer') + scene.count('rebuildServer')).toBe(3);
    });
    fc.assert(property, { seed: 25, numRuns: 25 });
  },
);
