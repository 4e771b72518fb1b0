import { describe, expect, it } from 'vitest';
import type { Node } from '../../../kube/objects.js';
import { MINUTE } from '../../../lib/time.js';
import { withChange } from '../../../plan/node/changes.js';
import { SHUTDOWN_TAINT } from '../../../plan/node/marks.js';
import { areTooManyUnhealthy } from '../../../plan/repair/brakes.js';
import { FENCE } from '../../../plan/repair/marks.js';
import { concernsRepair, planRepair } from '../../../plan/repair/plan.js';
import { isBeingRepaired, RECORD_ANNOTATION, recordPatch } from '../../../plan/repair/record.js';
import { node } from '../node/fixtures.js';
import { DIED, pod, policy, Scene } from './scene.js';

type Case = [name: string, arrange: (scene: Scene) => unknown, says: string];

const underRepair = (one: Node, uid = one.uid) =>
  withChange(one, { kind: 'relabel', patch: recordPatch({ phase: 'draining', since: DIED, attempts: 1, uid }) });
const off = () => new Scene().set({ status: 'off' });

it('without a brake, a running server is powered off and one that is off is fenced', () => {
  expect([new Scene().next, off().next]).toEqual(['powerOff', 'fence']);
});

// prettier-ignore
it.for<Case>([
  ['the opt-out annotation', (s) => s.annotate({ 'lotse/repair': 'false' }), 'it has lotse/repair: "false"'],
  ['the opt-out label', (s) => s.edit({ labels: { 'lotse/repair': 'False' } }), 'it has lotse/repair: "False"'],
  ['a misspelt opt-out', (s) => s.annotate({ 'lotse/repair': 'flase' }), 'it has lotse/repair: "flase"'],
  ['two of five Nodes unhealthy', (s) => (s.others[0]!.ready = false), 'more than 20%'],
  ["another's taint", (s) => s.edit({ taints: [{ ...FENCE, value: 'nodeshutdown' }] }), 'somebody else'],
  ['a paused Node', (s) => s.annotate({ 'lotse/paused': 'true' }), 'Paused'],
  ['a paused cluster', (s) => (s.pauses = { observing: false, kubeSystem: node({ annotations: { 'lotse/paused': 'true' } }) }), 'Paused'],
  ['observe mode', (s) => (s.pauses = { observing: true }), 'Observing'],
])('%s holds back fencing and repair', ([, arrange, says]) => {
  for (const scene of [new Scene(), off()]) {
    arrange(scene);
    expect(scene.next).toBeUndefined();
    expect(scene.says).toContain(says);
  }
});

// prettier-ignore
it.for<Case>([
  ['a cordon', (s) => s.edit({ cordoned: true }), 'cordoned'],
  ['a deletion', (s) => s.edit({ deleting: true }), 'being deleted'],
  ['the control plane', (s) => s.edit({ labels: { 'node-role.kubernetes.io/control-plane': '' } }), 'control plane'],
  ['its old label', (s) => s.edit({ labels: { 'node-role.kubernetes.io/master': 'true' } }), 'control plane'],
  ['Cluster API', (s) => s.annotate({ 'cluster.x-k8s.io/machine': 'm' }), 'Cluster API'],
  ['the autoscaler', (s) => s.edit({ taints: [{ key: 'ToBeDeletedByClusterAutoscaler', effect: 'NoSchedule' }] }), 'autoscaler'],
  ["Lotse's Node, by NODE_NAME", (s) => (s.policy = { ...policy, self: { node: 'worker-1', host: 'x' } }), 'Lotse runs on it'],
  ["Lotse's Node, by host name", (s) => (s.policy = { ...policy, self: { host: 'Worker-1' } }), 'Lotse runs on it'],
  ["Lotse's Node, by its pod", (s) => (s.workload = { pods: [pod({ name: 'pod' })], attachments: [] }), 'Lotse runs on it'],
  ['another repair', (s) => (s.others[0] = underRepair(s.others[0]!)), 'worker-2 is being repaired'],
  ['another Node on the server', (s) => (s.others[0]!.providerId = 'hcloud://1'), 'worker-2 has the same server'],
  ['a missing right', (s) => (s.workload = { error: 'forbidden' }), 'cannot be listed (forbidden)'],
  ['a locked server', (s) => s.set({ locked: true }), 'is locked'],
  ['an armed rescue system', (s) => s.set({ rescueEnabled: true }), 'armed for rescue'],
  ['an attached ISO', (s) => s.set({ hasIso: true }), 'has an ISO attached'],
  ['an odd record', (s) => s.set({ rescueEnabled: undefined }), 'does not show'],
])('%s holds back repair, but not fencing', ([, arrange, says]) => {
  const [running, stopped] = [new Scene(), off()];
  [running, stopped].forEach(arrange);
  expect([running.next, stopped.next]).toEqual([undefined, 'fence']);
  expect(running.says).toContain(says);
});

it.for(['migrating', 'starting', 'stopping', 'rebuilding', 'deleting', 'unknown'])(
  'a server that is %s is left alone',
  (status) => {
    const scene = new Scene().set({ status });
    expect(scene.next).toBeUndefined();
    expect(scene.says).toContain(`its server is ${status}`);
  },
);

it('a repair that will never end, for its Node is unmanaged, holds back no other', () => {
  const scene = new Scene();
  scene.others[0] = underRepair({ ...scene.others[0]!, labels: { 'lotse/unmanaged': 'true' } });
  expect(scene.next).toBe('powerOff');
});

it.for([1, 59])('a server that has booted its rescue system %i minutes after arming is left alone', (minutes) => {
  const scene = new Scene();
  scene.actions = [{ id: 1, command: 'enable_rescue', status: 'success', startedAt: DIED - minutes * MINUTE }];
  expect(scene.run(60 * MINUTE).says).toContain('may be running the rescue system');
  scene.actions[0]!.startedAt = DIED - 70 * MINUTE;
  expect(scene.next).toBe('powerOff');
});

it('a server that shows as off while it is being started is not fenced', () => {
  const scene = off();
  scene.power('powerOn', 'running');
  expect(scene.next).toBeUndefined();
});

it.for([
  [1, 1],
  [5, 1],
  [6, 2],
  [15, 3],
  [16, 4],
] as const)('of %i Nodes, %i may be unhealthy', ([size, most]) => {
  const cluster = (dead: number) => Array.from({ length: Math.max(size, dead) }, (_, i) => node({ ready: i >= dead }));
  expect([most, most + 1].map((dead) => areTooManyUnhealthy(cluster(dead)))).toEqual([false, true]);
});

describe('the time', () => {
  const at = (scene: Scene, minutes: number) => Object.assign(scene, { now: DIED + minutes * MINUTE });

  it('must have passed, and until then no server is read', () => {
    expect(planRepair(at(off(), 4.99).situation)).toMatchObject({ problems: [], due: { at: DIED + 5 * MINUTE } });
    expect(planRepair(at(off(), 4.99).situation).needsReading).toBeUndefined();
    expect(at(off(), 5).next).toBe('fence');
    expect(at(new Scene(), 9.99).plan()).toMatchObject({ step: undefined, due: { at: DIED + 10 * MINUTE } });
  });

  it("starts anew after Lotse's outage or the API server's", () => {
    const after = (scene: Scene) => Object.assign(scene, { watchedSince: DIED + 60 * MINUTE });
    expect([64, 65].map((minutes) => at(after(off()), minutes).next)).toEqual([undefined, 'fence']);
    expect([69, 70].map((minutes) => at(after(new Scene()), minutes).next)).toEqual([undefined, 'powerOff']);
  });

  it.for([-60, 60])("is Lotse's own, although the kubelet's clock is %i minutes off", (minutes) => {
    const scene = new Scene();
    scene.edit({ ready: true }).edit({ ready: false, notReadySince: scene.now + minutes * MINUTE });
    expect(scene.run(9 * MINUTE).sent).toEqual([]);
    expect(scene.run(MINUTE).sent).toEqual(['powerOff', 'powerOn']);
  });

  it.for<[string, (scene: Scene) => unknown]>([
    ['through the API', (scene) => scene.power('powerOn')],
    ['after its fence', (scene) => scene.set({ status: 'off' }).run().set({ status: 'running' })],
    ['after the shutdown taint', (scene) => scene.edit({ taints: [{ key: SHUTDOWN_TAINT, effect: 'NoSchedule' }] })],
  ])('starts anew for a server that was started %s', ([, start]) => {
    const scene = at(new Scene(), 60);
    start(scene);
    expect(scene.run(9 * MINUTE).sent).toEqual([]);
    expect(scene.run(MINUTE).sent).toEqual(['powerOff', 'powerOn']);
  });
});

it('each part acts only if it is on', () => {
  const only = (scene: Scene, part: object) =>
    Object.assign(scene, { policy: { ...policy, ...part } }).run(60 * MINUTE);
  expect(only(new Scene(), { repairAfter: undefined }).reasons).toEqual([]);
  expect(only(off(), { fenceAfter: undefined })).toMatchObject({ reasons: [], sent: [] });
  expect(concernsRepair(new Scene().node, undefined)).toBe(false);
  expect(concernsRepair(node(), policy)).toBe(false);
  expect(concernsRepair({ ...new Scene().node, labels: { 'lotse/unmanaged': 'true' } }, policy)).toBe(false);
});

describe('a server that is off', () => {
  const noted = underRepair(off().node);
  const edited = (text: string) => ({ ...noted, annotations: { [RECORD_ANNOTATION]: text } });

  it("is powered on by Lotse's own note", () => expect(off().edit(noted).next).toBe('powerOn'));

  it.for<[string, Node]>([
    ['that its kubelet wrote', { ...noted, labels: {} }],
    ['that its kubelet edited', edited(noted.annotations[RECORD_ANNOTATION]!.replace('draining', 'poweringOn'))],
    ['that is cut off', edited('{"phase":')],
    ['of an earlier Node of its name', underRepair(off().node, 'another')],
  ])('is not by a note %s, which holds back no other repair either', ([, forged]) => {
    expect(isBeingRepaired(forged)).toBe(false);
    for (const scene of [off(), Object.assign(off(), { policy: undefined })])
      expect(scene.edit(forged).run(60 * MINUTE).sent).toEqual([]);
  });
});
