import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import type { Workload } from '../../../kube/workload.js';
import { MINUTE, SECOND } from '../../../lib/time.js';
import { planLifecycle } from '../../../plan/node/lifecycle.js';
import { nodeChangeMatters } from '../../../plan/node/relevance.js';
import { failed } from '../../../plan/problem.js';
import { leftOnNode } from '../../../plan/repair/drain.js';
import { FENCE, isFenced, NO_SCALE_DOWN_ANNOTATION } from '../../../plan/repair/marks.js';
import {
  DIGEST_LABEL,
  isBeingRepaired,
  mayBeSwitchedOff,
  RECORD_ANNOTATION,
  recordOf,
} from '../../../plan/repair/record.js';
import { robotFacts, robotObstacle, type ServerFacts } from '../../../plan/repair/server.js';
import { node } from '../node/fixtures.js';
import { pod, policy, Scene } from './scene.js';

const empty: Workload = { pods: [], attachments: [] };
const busy: Workload = { pods: [pod()], attachments: [{ name: 'csi-1', deleting: false }] };

/** Off and fenced, with a pod still on it. */
const draining = () => Object.assign(new Scene(), { workload: busy }).run();

describe('a fence', () => {
  const fenced = () => Object.assign(new Scene(), { workload: busy }).set({ status: 'off' }).run();

  it('stands while the server is off, which Lotse does not power on', () => {
    const scene = Object.assign(fenced(), { workload: empty }).run(60 * MINUTE);
    expect(scene).toMatchObject({ node: { taints: [FENCE] }, sent: [], reasons: ['NodeFenced'] });
  });

  it('outlasts a start of the server until the pods and volumes have gone, and says so if they do not', () => {
    const scene = fenced().set({ status: 'running' }).edit({ ready: true });
    expect(scene.run(10 * MINUTE).says).toMatch(/FenceKept.*pod default\/db-0, VolumeAttachment csi-1/);
    scene.workload = { ...busy, pods: [] };
    expect(isFenced(scene.run().node)).toBe(true);
    scene.workload = empty;
    expect(scene.run().node).toEqual(expect.objectContaining({ taints: [], annotations: {} }));
  });

  it('is lifted after fencing has been switched off', () => {
    const scene = Object.assign(fenced(), { policy: undefined }).set({ status: 'running' });
    expect(scene.run().node.taints).toEqual([]);
  });

  it('that somebody has taken over is never lifted', () => {
    const taints = [{ ...FENCE, value: 'nodeshutdown' }];
    const scene = Object.assign(fenced(), { workload: empty }).edit({ taints, ready: true }).set({ status: 'running' });
    expect(scene.run(MINUTE).node.taints).toEqual(taints);
  });

  it('does not rest on an error', () => {
    const scene = new Scene();
    scene.facts = () => ({ power: 'unknown', problem: failed('InstanceLookupFailed', 'HTTP 503') });
    expect(scene.run(60 * MINUTE)).toMatchObject({ reasons: [], says: 'InstanceLookupFailed: HTTP 503' });
  });

  const all = [{ operator: 'Exists' }];
  it.for<[string, Partial<Workload>, string | undefined]>([
    ['a pod that tolerates all', { pods: [pod({ tolerations: all })] }, undefined],
    ['its volume', { ...busy, pods: [pod({ tolerations: all, claims: ['default/a'] })] }, undefined],
    ['a static pod', { pods: [pod({ isMirror: true })] }, undefined],
    ['a tolerant pod that terminates', { pods: [pod({ tolerations: all, deleting: true })] }, 'pod default/db-0'],
    ['another effect', { pods: [pod({ tolerations: [{ ...all[0], effect: 'NoSchedule' }] })] }, 'pod default/db-0'],
    ['another value', { pods: [pod({ tolerations: [{ ...FENCE, value: 'nodeshutdown' }] })] }, 'pod default/db-0'],
  ])('waits only for what will go: %s', ([, workload, left]) => {
    expect(leftOnNode({ server: { power: 'off' }, workload: { ...empty, ...workload } })).toBe(left);
  });
});

describe('a repair', () => {
  it('powers off, fences, waits for the pods, powers on, lifts the taint, and leaves no trace', () => {
    const scene = draining().run(MINUTE);
    expect(scene).toMatchObject({ sent: ['powerOff'], node: { annotations: { [NO_SCALE_DOWN_ANNOTATION]: 'true' } } });
    expect(planLifecycle(scene.node, 'off')).toBeUndefined();
    scene.workload = empty;
    expect(scene.run().node.taints).toEqual([]);
    const { annotations, labels } = scene.edit({ ready: true }).run(60 * MINUTE).node;
    expect([annotations, labels, scene.results]).toEqual([{}, node().labels, ['recovered', 'repaired']]);
    expect(scene.reasons).toEqual(['RepairStarted', 'NodeFenced', 'PoweringOn', 'FenceLifted', 'NodeRepaired']);
  });

  it("leaves the owner's word to the autoscaler as it was", () => {
    const annotations = { [NO_SCALE_DOWN_ANNOTATION]: 'true' };
    const scene = new Scene().annotate(annotations).run().edit({ ready: true });
    expect(scene.run(60 * MINUTE).node.annotations).toEqual(annotations);
  });

  it.for([
    ['annotations', RECORD_ANNOTATION],
    ['labels', DIGEST_LABEL],
  ] as const)('lets the autoscaler have the Node again if a person removes the note from the %s', ([field, key]) => {
    const scene = new Scene().run();
    Reflect.deleteProperty(scene.node[field], key);
    const { annotations, labels } = scene.edit({ ready: true }).run().node;
    expect([annotations, labels]).toEqual([{}, node().labels]);
  });

  it('wakes no workflow by its own notes', () => {
    expect(nodeChangeMatters(new Scene().node, draining().node)).toBe(false);
  });

  it('stops after two attempts, until the Node has stayed Ready for an hour', () => {
    const scene = new Scene().run(300 * MINUTE);
    expect(scene.sent).toEqual(['powerOff', 'powerOn', 'powerOff', 'powerOn']);
    expect(scene.says).toContain('RepairGaveUp');
    const relapseAfter = (minutes: number) =>
      scene
        .edit({ ready: true })
        .run(minutes * MINUTE)
        .edit({ ready: false });
    expect(relapseAfter(59).run(10 * MINUTE).sent).toHaveLength(4);
    expect(relapseAfter(60).run(10 * MINUTE).sent).toHaveLength(6);
  });

  it('counts an attempt as failed if the Node is Ready only for a moment after the boot', () => {
    const scene = new Scene();
    for (let boots = 0; boots < 8; boots++)
      scene.run().edit({ ready: true }).run(SECOND).edit({ ready: false }).run().now += 10 * MINUTE;
    expect(scene.sent).toEqual(['powerOff', 'powerOn', 'powerOff', 'powerOn']);
    expect(scene.results).toEqual(['recovered', 'failed', 'recovered', 'failed']);
  });

  it('names its phase in each wait, and no pod once that has gone', () => {
    const scene = draining();
    expect(scene.plan().problems).toMatchObject([{ wait: { phase: 'repair: draining' } }]);
    scene.workload = empty;
    expect(scene.plan()).toMatchObject({ step: { change: { kind: 'powerOn' } }, problems: [] });
  });

  it("knows its own poweroff although Hetzner's clock is two hours ahead", () => {
    const scene = new Scene();
    scene.step();
    scene.actions[0]!.startedAt += 120 * MINUTE;
    expect(scene.run().sent).toEqual(['powerOff', 'powerOn']);
  });

  it.for([
    ['poweringOff', 'off', ['powerOn']],
    ['draining', 'off', ['powerOn']],
    ['poweringOn', 'off', ['powerOn']],
    ['booting', 'running', []],
  ] as const)('that 0.2.0 has left in the phase %s is finished', ([phase, status, sent]) => {
    const scene = new Scene().set({ status }).edit({ taints: phase === 'poweringOff' ? [] : [FENCE] });
    const request = { at: scene.now, tries: 1, after: 0 };
    const text = JSON.stringify({ phase, since: scene.now, attempts: 1, uid: 'uid', request });
    const digest = createHash('sha256').update(text).digest('hex').slice(0, 32);
    scene.edit({ labels: { 'node-restriction.kubernetes.io/lotse-repair-state': digest } });
    scene.annotate({ 'lotse/repair-state': text }).power('powerOff');
    scene.set({ status }).run(MINUTE).edit({ ready: true }).run();
    expect(scene).toMatchObject({ sent, server: { status: 'running' }, node: { taints: [] }, results: ['recovered'] });
  });

  it.for<[string, (scene: Scene) => unknown]>([
    ['turns Ready', (scene) => scene.edit({ ready: true })],
    ['is cordoned', (scene) => scene.edit({ cordoned: true })],
    ['gets a locked server', (scene) => scene.set({ locked: true })],
    ['has its server halted by somebody else', (scene) => scene.set({ status: 'off' })],
  ])('spares a Node that %s between the note and the request', ([, happen]) => {
    const scene = new Scene();
    scene.step('lost');
    happen(scene);
    expect(scene.run(MINUTE).sent).toEqual([]);
    expect(scene.reasons).toContain('RepairCancelled');
  });

  it("does not take a person's poweroff for its own that was never sent", () => {
    const scene = new Scene();
    scene.step('lost');
    scene.now += 30 * MINUTE;
    scene.power('powerOff');
    expect(scene.run(60 * MINUTE).sent).toEqual([]);
  });

  it('sends no request again while the first may be on its way', () => {
    const scene = new Scene();
    scene.step('lost');
    expect(scene.run(25 * SECOND).sent).toEqual([]);
    expect(scene.run(5 * SECOND).sent).toEqual(['powerOff', 'powerOn']);
  });

  it('counts a refusal and a failed action as attempts, and sets no taint', () => {
    const [refused, broken] = [Object.assign(new Scene(), { refusal: 'no' }), new Scene()];
    refused.step('lost');
    broken.step('error');
    for (const scene of [refused, broken]) expect(scene.run().reasons).toEqual(['RepairStarted', 'RepairFailed']);
  });

  it('waits for a server that hangs, says so, and finishes if it goes off after all', () => {
    const scene = new Scene();
    scene.step('running');
    expect(scene.run(60 * MINUTE)).toMatchObject({ sent: ['powerOff'], node: { taints: [] } });
    expect(scene.says).toContain('RepairStuck');
    scene.actions[0]!.status = 'success';
    expect(scene.set({ status: 'off' }).run().sent).toEqual(['powerOff', 'powerOn']);
  });

  it('powers on at the deadline although a pod stays, and keeps the taint', () => {
    expect(draining().run(10 * MINUTE)).toMatchObject({ server: { status: 'running' }, node: { taints: [FENCE] } });
  });

  it('keeps trying a server that refuses to start, ever more slowly, and says so', () => {
    const scene = Object.assign(draining(), { workload: empty });
    for (const end = scene.now + 30 * MINUTE; scene.now < end; scene.now += 5 * SECOND) scene.step('error');
    expect(scene.sent).toHaveLength(11);
    expect(scene.says).toContain('ServerLeftOff');
    expect(scene.run(5 * MINUTE).server.status).toBe('running');
  });

  it('sends no poweron if somebody else has started the server, or started and stopped it', () => {
    const [started, stopped] = [draining(), draining()];
    for (const scene of [started, stopped]) scene.power('powerOn');
    stopped.power('powerOff');
    for (const scene of [started, stopped]) expect(scene.run(15 * MINUTE).sent).toEqual(['powerOff']);
  });

  it.for<[string, (scene: Scene) => unknown]>([
    ['both parts are switched off', (scene) => (scene.policy = undefined)],
    ['repair is switched off', (scene) => (scene.policy = { ...policy, repairAfter: undefined })],
    ['the Node is opted out', (scene) => scene.annotate({ 'lotse/repair': 'false' })],
  ])('gives the power back at once if %s', ([, happen]) => {
    const scene = draining();
    happen(scene);
    expect(scene.run().server.status).toBe('running');
  });

  const paused = { 'lotse/paused': 'true' };
  it.for<[string, (scene: Scene) => unknown]>([
    ['the Node is paused', (scene) => scene.annotate(paused)],
    ['the cluster is', (scene) => (scene.pauses = { observing: false, kubeSystem: node({ annotations: paused }) })],
    ['the Node is unmanaged', (scene) => (scene.node.labels['lotse/unmanaged'] = 'true')],
    ['rescue is armed', (scene) => scene.set({ rescueEnabled: true })],
    ['an ISO is attached', (scene) => scene.set({ hasIso: true })],
    ['Hetzner is away', (scene) => (scene.facts = () => ({ power: 'unknown' }))],
  ])('says that the server stays off if %s', ([, happen]) => {
    const scene = draining();
    happen(scene);
    expect(scene.run(10 * MINUTE).sent).toEqual(['powerOff']);
    expect(scene.says).toContain('ServerLeftOff');
  });
});

describe('a Robot server', () => {
  class RobotScene extends Scene {
    reportsPower = true;
    boot = { rescue: false, installation: false };
    /** What Robot's Lease says of the presses that went out, by the time of their note. */
    presses = new Map<number | undefined, 'done' | 'unconfirmed'>();

    override facts(): ServerFacts {
      const [off, running] = ['off', 'running'].map((one) => this.reportsPower && this.server.status === one);
      const reset = { off: off!, running: running!, canPowerOff: this.reportsPower, resetTypes: ['hw'] };
      const press = this.presses.get(recordOf(this.node)?.request?.at);
      return { ...robotFacts(reset, press), obstacle: robotObstacle(this.boot) };
    }

    override power(...[kind, status]: Parameters<Scene['power']>): void {
      this.presses.set(recordOf(this.node)?.request?.at, status === 'error' ? 'unconfirmed' : 'done');
      super.power(kind, status);
    }
  }

  it('that cannot report power gets one reset and no taint', () => {
    const scene = Object.assign(new RobotScene(), { reportsPower: false }).set({ status: 'off' });
    expect(scene.run(15 * MINUTE)).toMatchObject({ sent: ['reset'], reasons: ['RepairStarted', 'RepairFailed'] });
  });

  it.for(['rescue', 'installation'])('that is armed for %s is left alone', (armed) => {
    const scene = new RobotScene();
    Object.assign(scene.boot, { [armed]: true });
    expect(scene.run(60 * MINUTE).sent).toEqual([]);
  });

  it('has its power button pressed again only after minutes in which it stayed off', () => {
    const scene = Object.assign(new RobotScene(), { workload: busy }).run(MINUTE);
    scene.workload = empty;
    scene.step('error');
    expect(scene.run(4 * MINUTE).sent).toEqual(['powerOff', 'powerOn']);
    expect(scene.run(MINUTE).sent).toEqual(['powerOff', 'powerOn', 'powerOn']);
  });
});

it('through any crashes and delays, the taint needs a server that is off, no action repeats, and the server runs', () => {
  const happenings = fc.constantFrom('step', 'step', 'crash', 'outage', 'wait', 'drain', 'start', 'ready', 'optOut');
  const property = fc.property(fc.array(happenings, { maxLength: 30, size: 'max' }), (story) => {
    const scene = Object.assign(new Scene(), { workload: busy });
    for (const happening of story) {
      const [next, { status }] = [scene.next, scene.server];
      if (next === 'fence' || next === 'powerOn') expect(status).toBe('off');
      if (next === 'powerOff') expect([status, scene.node.ready]).toEqual(['running', false]);
      if (status === 'off') expect(mayBeSwitchedOff(scene.node)).toBe(true);

      if (happening === 'step' || happening === 'crash') scene.step(happening === 'crash' ? 'lost' : 'success');
      if (happening === 'outage') scene.watchedSince = scene.now += 20 * MINUTE;
      if (happening === 'wait') scene.now += 40 * SECOND;
      if (happening === 'drain') scene.workload = empty;
      if (happening === 'start' && status === 'off') scene.power('powerOn');
      if (happening === 'ready' && status === 'running') scene.edit({ ready: true });
      if (happening === 'optOut') scene.annotate({ 'lotse/repair': 'false' });
    }
    // A start that was lost is tried again after at most five minutes.
    scene.now += 5 * MINUTE;
    Object.assign(scene, { workload: empty }).run(MINUTE).edit({ ready: true }).run(MINUTE);
    expect([scene.server.status, scene.node.taints, isBeingRepaired(scene.node)]).toEqual(['running', [], false]);
    const commands = scene.actions.map(({ command }) => command);
    expect(commands.filter((command, index) => command === commands[index + 1])).toEqual([]);
  });
  fc.assert(property, { numRuns: 150 });
});
