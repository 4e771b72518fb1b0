import { describe, expect, it } from 'vitest';
import type { Certificate } from '../../../hetzner/resources.js';
import type { Service } from '../../../kube/objects.js';
import { firstLook } from '../../../plan/service/plan.js';
import { planServiceSteps, planTargetSteps } from '../../../plan/service/steps.js';
import type { World } from '../../../plan/service/world.js';
import { isReady, refusalOf, type Step } from '../../../plan/step.js';
import { balancer, listener, node, recorded, server, service, worldWith } from './fixtures.js';

const withTargets = (...ids: number[]) => ({ loadBalancers: [balancer({ targets: ids.map((id) => server(id)) })] });
const told = (steps: Step[]) =>
  steps.filter(({ change }) => change.kind !== 'note').map((step) => step.summary + (isReady(step) ? '' : ' (waits)'));

describe("a Node's share", () => {
  const shareOf = (name: string, scene: Partial<World>, short = {}, targets: string[] = []) => {
    const world = worldWith(service(short, { record: {} }), scene);
    return told(planTargetSteps(world.specs[0]!, world, firstLook, { name, targets }).steps);
  };

  it('is its own target, whoever else has joined', () => {
    const scene = { ...withTargets(1), nodes: [1, 2, 3].map((id) => node(id)) };
    expect(['n1', 'n2', 'n3'].map((name) => shareOf(name, scene))).toEqual([
      [],
      ['add target n2 to web'],
      ['add target n3 to web'],
    ]);
  });

  it('is what its workflow has on record, once it is gone', () => {
    const scene = { ...withTargets(1, 2), nodes: [node(3)] };
    expect(shareOf('n1', scene, {}, ['server 1'])).toEqual(['remove target n1 from web']);
    expect(shareOf('n1', scene)).toEqual([]);
  });

  it('waits for room, and for the Node that a label has moved to', () => {
    expect(shareOf('n4', { ...withTargets(1, 2, 3), nodes: [2, 3, 4].map((id) => node(id)) })).toEqual([
      'add target n4 to web (waits)',
    ]);
    const moved = { ...withTargets(1), nodes: [node(1), node(2, { labels: { edge: '' } })] };
    expect(shareOf('n1', moved, { 'node-selector': 'edge' })).toEqual(['remove target n1 from web (waits)']);
  });
});

describe("a Service's steps", () => {
  const managed = { protocol: 'https', 'certificate-type': 'managed', 'http-managed-certificate-domains': 'b.example' };
  const certificate = (rest: Partial<Certificate>): Certificate => ({
    id: 7,
    name: 'tls',
    labels: { 'hcloud-ccm/service-uid': 'uid-web' },
    managed: true,
    domains: ['b.example'],
    state: 'ready',
    createdAt: 0,
    usedBy: [],
    ...rest,
  });
  const planAt = (subject: Service, scene: Partial<World>) => {
    const world = worldWith(subject, scene);
    return planServiceSteps(world.specs[0]!, world);
  };

  it('demand a fresh reading before anything is bought or removed, and come one after the other', () => {
    const { steps } = planAt(service({ type: 'small' }, { finalizers: [] }), { loadBalancers: [] });
    const real = steps.filter(({ change }) => change.kind !== 'note');
    expect(real.map(({ change, needs }) => [change.kind, needs.freshReading])).toEqual([
      ['claim', false],
      ['create', true],
    ]);
    expect(steps.map(({ needs }) => needs.earlierStep)).toEqual([undefined, ...steps.slice(0, -1).map(({ id }) => id)]);
  });

  it('delete the load balancer, then its certificate, and remove the finalizer last', () => {
    const { steps } = planAt(service({}, { deleting: true }), { certificates: [certificate({})] });
    expect(steps.map((step) => [step.change.kind, isReady(step)])).toEqual([
      ['delete', true],
      ['deleteCertificate', false],
      ['release', false],
    ]);
  });

  it('stay the same while the clock runs, even with a failed certificate', () => {
    const scene = (now: number) => ({
      now,
      loadBalancers: [balancer({ listeners: [listener(80, { protocol: 'https', certificates: [6] })] })],
      certificates: [certificate({ state: 'failed' }), certificate({ id: 6, domains: ['a.example'], usedBy: [1] })],
    });
    const idsAt = (subject: Service, now: number) =>
      planAt(subject, scene(now)).steps.flatMap(({ id, change }) => (change.kind === 'note' ? [] : id));
    const subject = service(managed);
    expect(idsAt(subject, 1000)).not.toEqual([]);
    expect(idsAt(subject, 1001)).toEqual(idsAt(subject, 1000));

    // The first note fixes the time of the retry, so that no later plan has another.
    const noted = recorded(subject, scene(1000));
    const [first, later] = [1001, 60_000].map((now) => planAt(noted, scene(now)));
    expect(later).toEqual(first);
    expect(first?.problems).toMatchObject([{ wait: { phase: 'changeCertificate: retrying' } }]);
  });

  it('know a refusal that has been through a history', () => {
    const change = { kind: 'removeTarget', id: 1, target: server(1), node: undefined };
    const refusal = JSON.parse(JSON.stringify({ change, code: 'locked', message: 'no' }));
    expect(refusalOf(change, [refusal])).toBe(refusal);
    expect(refusalOf({ ...change, target: server(2) }, [refusal])).toBeUndefined();
  });
});
