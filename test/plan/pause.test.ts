import { describe, expect, it } from 'vitest';
import type { Finding } from '../../activities/kind.js';
import { outdatedPauses } from '../../activities/sweep/held-back.js';
import type { Target } from '../../hetzner/load-balancer.js';
import type { Node, Service } from '../../kube/objects.js';
import { planServiceUnlessPaused, planTargetsUnlessPaused } from '../../plan/service/pause.js';
import { firstLook } from '../../plan/service/plan.js';
import type { AppliedRecord } from '../../plan/service/record.js';
import type { World } from '../../plan/service/world.js';
import { holding, nodePause, noPauses, observeMode, pauseOn } from '../../plan/pause.js';
import { stateOf, type Problem } from '../../plan/problem.js';
import { planRoutesUnlessPaused } from '../../plan/route-steps.js';
import type { RouteWorld } from '../../plan/routes.js';
import type { StepPlan } from '../../plan/step.js';
import { balancer, node, server, service, worldWith } from './load-balancer/fixtures.js';

const paused = { 'lotse/paused': 'true' };
const kubeSystem = node(0, { key: 'kube-system', annotations: paused });
const clusterPaused = { observing: false, kubeSystem };
const observing = { observing: true };
const pausedNode = (id: number, rest: Partial<Node> = {}) => node(id, { key: `n${id}`, annotations: paused, ...rest });

const heldIn = (problems: Problem[]) => problems.flatMap(({ heldBack = [] }) => heldBack.map((one) => one.description));

function summary({ steps, problems }: StepPlan) {
  const taken = steps.filter(({ change }) => !['note', 'publish'].includes(change.kind));
  return { steps: taken.map(({ description }) => description), held: heldIn(problems), state: stateOf(problems) };
}

function plan(services: Service | Service[], rest: Partial<World> = {}) {
  const world = worldWith(services, rest);
  return planServiceUnlessPaused(world.specs[0]!, world);
}

const about = (text: string) => expect.stringContaining(text);

describe('the annotation', () => {
  const reasonFor = (text: string) => pauseOn('Node', node(1, { annotations: { 'lotse/paused': text } }))?.reason;

  it.each(['true', 'True', ' TRUE\n', '1'])('%j pauses', (text) => expect(reasonFor(text)).toBe('Paused'));
  it.each(['false', 'False ', '0'])('%j does not', (text) => expect(reasonFor(text)).toBeUndefined());
  it.each(['yes', 'no', '', 'ture'])('%j pauses, and is reported as bad', (text) =>
    expect(reasonFor(text)).toBe('InvalidAnnotation'),
  );

  it('on kube-system lets a Node be initialised, and holds back every kind of step that it does not know', () => {
    const isHeld = (kind: string) => nodePause(clusterPaused, node(1), kind) !== undefined;
    expect(['initialize', 'markShutDown', 'deleteNode', 'addRoute', 'fence'].filter(isHeld)).toEqual([
      'deleteNode',
      'addRoute',
      'fence',
    ]);
  });
});

describe('a Service', () => {
  const nodes = [node(1), node(2)];

  it('that is paused gets no write at all, and lists what is held back', () => {
    const result = plan(service(paused, { ports: [80, 443] }), { nodes });
    expect(result.steps).toEqual([]);
    expect(summary(result)).toMatchObject({
      state: 'paused',
      held: expect.arrayContaining([about('add listener 443'), about('n2')]),
    });
  });

  it('that is paused and deleted keeps its load balancer and its finalizer', () => {
    const result = plan(service(paused, { deleting: true }));
    expect(result.steps).toEqual([]);
    expect(result.problems[0]?.heldBack?.map(({ removal }) => removal)).toEqual([true, true]);
  });

  it('with a bad value gets a condition and nothing else, until the value is corrected', () => {
    const bad = service({ 'lotse/paused': 'yes' });
    const [note, ...others] = plan(bad, { nodes }).steps;
    const conditions = note?.change.kind === 'note' ? note.change.patch.setConditions! : [];
    expect(others).toEqual([]);
    expect(conditions).toMatchObject([
      { status: 'True', reason: 'InvalidAnnotation', message: about('true or false') },
    ]);
    expect(plan({ ...bad, conditions }, { nodes }).steps).toEqual([]);
    expect(plan(bad, { nodes, pauses: observing }).steps).toEqual([]);
    expect(plan({ ...service(paused), conditions }, { nodes }).steps).toMatchObject([
      { change: { patch: { setConditions: [{ reason: 'Paused' }] } } },
    ]);
  });

  it('in a paused cluster still gets its status, unless that rests on a change at Hetzner', () => {
    expect(plan(service(), { pauses: clusterPaused }).steps.at(-1)?.change.kind).toBe('publish');
    const result = plan(service(), { nodes, pauses: clusterPaused });
    expect([result.steps, stateOf(result.problems)]).toEqual([[], 'paused']);
  });

  it("that HCCM has converged is ready to an observer, which lacks only Lotse's own notes", () => {
    const served = service({}, { ingress: [{ ip: '192.0.2.1', ipMode: 'VIP' }] });
    expect(plan(served).steps).not.toEqual([]);
    expect(plan(served, { pauses: observing })).toMatchObject({ steps: [], problems: [] });
  });

  it.each<[string, Record<string, string>, Record<string, string>]>([
    [
      'shares',
      { 'lotse/shared': 'edge' },
      { ...balancer().labels, 'lotse/namespace': 'default', 'lotse/shared': 'edge' },
    ],
    ['is a guest on', { 'lotse/guest': 'true', name: 'front' }, {}],
  ])('that %s the load balancer of a paused one leaves it alone', (_, both, labels) => {
    const beside = (more = {}) => {
      const other = service(
        { ...both, ...more },
        { record: { ports: { 80: [] }, guest: both.name ? true : undefined } },
      );
      const own = service(both, { name: 'api', ports: [443], createdAt: 1 });
      return summary(plan([own, other], { loadBalancers: [balancer({ labels })] }));
    };
    expect(beside().steps).toContainEqual(about('add listener 443'));
    expect(beside(paused)).toMatchObject({ steps: [], state: 'paused' });
  });

  it("leaves a paused Node's target alone, and makes its other changes", () => {
    const excluded = pausedNode(1, { labels: { 'node.kubernetes.io/exclude-from-external-load-balancers': 'true' } });
    const result = summary(plan(service({}, { ports: [80, 443] }), { nodes: [excluded, pausedNode(2), node(3)] }));
    expect(result.steps).toEqual([about('add listener 443'), about('n3')]);
    expect(result.held.sort()).toEqual([about('add target'), about('remove target')]);
  });

  it('keeps its last target while the Node that is to replace it is paused', () => {
    const both = [node(1), pausedNode(2, { labels: { edge: 'yes' } })];
    const result = summary(plan(service({ 'node-selector': 'edge=yes' }), { nodes: both }));
    expect(result.steps).toEqual([]);
    expect(result.held).toEqual(expect.arrayContaining([about('add target'), about('remove target')]));
  });

  it("that is retained does not take a paused Node's target away as it goes", () => {
    const leaving = service({ 'lotse/retain': 'true' }, { deleting: true, record: {} });
    const result = summary(
      plan(leaving, { nodes: [pausedNode(1)], loadBalancers: [balancer({ targets: [server(1)] })] }),
    );
    expect(result.steps).not.toContainEqual(about('target'));
    expect(result.held).toEqual([about('remove target'), about('finalizer')]);
  });
});

describe('a safe change', () => {
  const checked = (id: number, status: 'healthy' | 'unhealthy', isPrivate = false): Target => ({
    ...server(id, isPrivate),
    health: [{ port: 80, status }],
  });
  const network = { id: 7, name: 'net', subnets: [], routes: [], serverIds: [1, 2, 3] };
  const withTargets = (...targets: Target[]) => ({
    network,
    loadBalancers: [balancer({ targets, networks: [{ id: 7, ip: '10.0.0.9' }] })],
  });
  const switching = (since: number): { record: Partial<AppliedRecord> } => ({
    record: { switching: { target: 'server 1', private: true, ports: [80], since } },
  });
  const toPrivate = { 'use-private-ip': 'true' };
  const selected = { labels: { edge: 'yes' } };
  const targetsOfReplacement = withTargets(checked(1, 'healthy'), checked(2, 'unhealthy'));

  it('keeps the target that serves while its successor is paused and not yet healthy', () => {
    const nodes = [node(1), pausedNode(2, selected)];
    const result = plan(service({ 'node-selector': 'edge=yes' }), { nodes, ...targetsOfReplacement });
    expect(summary(result)).toMatchObject({ steps: [], state: 'paused' });
  });

  it.each([[[2]], [[2, 3]]])('switches none of %j while the Node on trial is paused', (others) => {
    const result = plan(service(toPrivate, switching(999_000)), {
      nodes: [pausedNode(1), ...others.map((id) => node(id))],
      ...withTargets(checked(1, 'unhealthy', true), ...others.map((id) => checked(id, 'healthy'))),
    });
    expect(summary(result)).toMatchObject({ steps: [], state: 'paused' });
  });

  it('does not start the clock of a change of network that a paused Node holds back', () => {
    const result = plan(service(toPrivate), {
      nodes: [pausedNode(1), node(2)],
      ...withTargets(checked(1, 'healthy', true), checked(2, 'healthy', true)),
      network: { ...network, id: 8 },
    });
    expect(result.steps).toEqual([]);
    expect(heldIn(result.problems)).toContainEqual(about('network'));
  });

  it('gets its whole timeout again after a pause', () => {
    const kindsAfter = (...ended: [string, number][]) =>
      plan(service(toPrivate, switching(0)), {
        nodes: [node(1), node(2)],
        ...withTargets(checked(2, 'healthy')),
        pauses: { observing: false, endedAt: new Map(ended) },
      }).steps.map(({ change }) => change.kind);
    expect(kindsAfter(['default/web', 999_000])).not.toContain('rollBack');
    expect(kindsAfter(['', 999_000])).not.toContain('rollBack');
    expect(kindsAfter(['default/web', 1000], ['default/api', 999_000])).toContain('rollBack');
  });

  it('does not take the annotation for an edit, which would try again what was undone', () => {
    const editWith = (more = {}) => {
      const world = { nodes: [node(1), node(2)], ...withTargets(checked(2, 'healthy')) };
      const { steps } = plan(service({ ...toPrivate, ...more }, switching(0)), world);
      return JSON.stringify(steps.find(({ change }) => change.kind === 'rollBack')!.change);
    };
    expect(editWith({ 'lotse/paused': 'false' })).toBe(editWith());
  });

  it('gives an observer no wait, for it could not note when that began', () => {
    const ingress = ['192.0.2.1', '10.0.0.9'].map((ip) => ({ ip, ipMode: 'VIP' }));
    const served = service({ 'node-selector': 'edge=yes' }, { ingress });
    const { problems } = plan(served, {
      nodes: [node(1), node(2, selected)],
      ...targetsOfReplacement,
      pauses: observing,
    });
    expect(problems).toContainEqual(expect.objectContaining({ reason: 'Observing', suspends: true, heldBack: [] }));
  });
});

describe("a Node's own target", () => {
  it.each<[string, Service, Node, Partial<World>]>([
    ['the Node', service(), pausedNode(2), {}],
    ['the Service', service(paused), node(2), {}],
    ['the cluster', service(), node(2), { pauses: clusterPaused }],
    ['observe mode', service(), node(2), { pauses: observing }],
  ])('is held back by %s', (_, web, joining, rest) => {
    const world = worldWith(web, { nodes: [node(1), joining], ...rest });
    const result = planTargetsUnlessPaused(world.specs[0]!, world, firstLook, { name: 'n2', targets: [] });
    expect([result.steps, heldIn(result.problems)]).toEqual([[], [about('default/web: add target')]]);
  });
});

describe('routes', () => {
  const range = '10.244.1.0/24';
  const routes = (nodes: Node[], present: string[], name?: string, pauses = noPauses) => {
    const world = {
      network: {
        id: 1,
        name: 'net',
        serverIds: [],
        routes: present.map((destination) => ({ destination, gateway: '10.0.0.99' })),
      },
      nodes,
      server: (id: number) => ({ id, networks: [{ id: 1, ip: `10.0.0.${id}`, aliases: [] }] }),
      namesakes: () => [],
      clusterCidr: '10.244.0.0/16',
      released: [],
    } as unknown as RouteWorld;
    return summary(planRoutesUnlessPaused(world, { node: name, podRanges: [range], refusals: [] }, pauses));
  };

  it('of a paused Node are not corrected', () => {
    expect(routes([pausedNode(1, { podCidrs: [range] })], [range], 'n1')).toEqual({
      steps: [],
      held: [about('remove the route'), about('add the route')],
      state: 'paused',
    });
  });

  it("that lead nowhere go in the sweep, except a paused Node's", () => {
    const metal = pausedNode(1, { providerId: 'hrobot://1', podCidrs: [range] });
    expect(routes([metal], [range, '10.244.2.0/24'])).toMatchObject({
      steps: [about('10.244.2.0/24')],
      held: [about(range)],
    });
  });

  it('are missing for a new Node in a paused cluster, so it is marked as without a network', () => {
    const fresh = node(1, { podCidrs: [range] });
    const working = { ...fresh, networkUnavailable: { type: '', status: 'False', reason: '', message: '' } };
    expect(routes([fresh], [], 'n1', clusterPaused).steps).toEqual(['set NetworkUnavailable to True']);
    expect(routes([working], [], 'n1', clusterPaused).steps).toEqual([]);
    expect(routes([fresh], [], 'n1', observing).steps).toEqual([]);
  });
});

it('the sweep wakes a paused workflow only when what it shows is out of date', () => {
  const finding = (key: string, ...held: string[]) => {
    const steps = held.map((description) => ({ description, removal: false }));
    return { key, problems: held.length > 0 ? [holding(observeMode, steps)] : [] } as Finding;
  };
  const [web, api, n1] = [finding('default/web', 'add n1'), finding('default/api'), finding('n1')];
  const isOutdated = outdatedPauses([web, api, n1]);
  const { message } = observeMode;

  expect(isOutdated(web, [message, 'add n1'])).toBe(false);
  expect(isOutdated(n1, [message, 'default/web: add n1'])).toBe(false);
  expect(isOutdated(api, [])).toBe(false);
  expect(isOutdated(web, [])).toBe(true);
  expect(isOutdated(api, [message, 'add n1'])).toBe(true);
  expect(isOutdated(n1, [message, 'default/api: add n1'])).toBe(true);
});
