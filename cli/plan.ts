import type { Price } from '../hetzner/prices.js';
import { some, stateOf } from '../plan/problem.js';
import type { Value } from '../plan/what-if/effects.js';
import { describeCreated } from '../plan/what-if/new-load-balancer.js';
import { withCluster, type ClusterOptions } from './cluster.js';
import { dryRun, type DryRun, type ExplainedChange } from './dry-run.js';
import { readEdits } from './edits.js';
import { changeLine, perMonth, print, problemLines, remark } from './output.js';

export interface PlanOptions extends ClusterOptions {
  filename?: string[];
  namespace?: string;
}

export async function plan(flags: string[], options: PlanOptions): Promise<number> {
  // First, so that a broken file costs no request.
  const files = options.filename && (await readEdits(options.filename));
  const result = await withCluster(flags, options, (connections) => {
    const { kubeConfig } = connections.settings;
    const namespace = options.namespace || kubeConfig.getContextObject(kubeConfig.currentContext)?.namespace;
    return dryRun(connections, files && { ...files, namespace: namespace || 'default' });
  });
  print(result, options, render);
  if (result.refused.length > 0) {
    remark(`lotse: ${some(result.refused)} would not work as written: the plan says why`);
    return 1;
  }
  return result.objects.some(({ changes }) => changes.length > 0) ? 2 : 0;
}

export function render({ objects, orphans, handback, warnings, currency }: DryRun): string[] {
  const section = (title: string, lines: string[]): string[] =>
    lines.length > 0 ? [title, ...lines.map((line) => `  ${line}`), ''] : [];
  const changes = objects.flatMap((object) => object.changes);
  const removals = changes.filter(({ removal }) => removal).length;
  const count = (state: string): number => objects.filter(({ problems }) => stateOf(problems) === state).length;
  const held = objects.flatMap(({ problems }) => problems.flatMap(({ heldBack = [] }) => heldBack));
  const summary = [
    changes.length === 0 ? 'Nothing to change.' : `Changes: ${changes.length}, of which removals: ${removals}.`,
    held.length > 0 && `Held back by a pause: ${held.length}.`,
    `Blocked objects: ${count('blocked')}.`,
    count('failed') > 0 && `Failed objects: ${count('failed')}.`,
    count('waiting') > 0 && `Waiting objects: ${count('waiting')}.`,
  ];
  return [
    ...section('Warnings', warnings),
    ...objects.flatMap(({ kind, key, changes, problems }) =>
      section(kind === 'Autoscaler' ? 'autoscaler' : `${kind.toLowerCase()}/${key}`, [
        ...changes.flatMap((change) => renderChange(change, currency)),
        ...problems.flatMap(problemLines),
      ]),
    ),
    ...section(
      'Orphaned load balancers, which Lotse never deletes',
      orphans.map(({ id, name, certain }) => `${name} (${id})${certain ? '' : ", unless it is another cluster's"}`),
    ),
    ...section(
      'On a return to HCCM',
      handback.map(({ object, message }) => `${object}: ${message}`),
    ),
    ...renderEffects(changes, currency),
    summary.filter(Boolean).join(' '),
  ];
}

function renderChange(change: ExplainedChange, currency?: string): string[] {
  const { creates, differences = [], costsTraffic, changesAddress, monthlyPrice } = change;
  const marks = [costsTraffic && '[COSTS TRAFFIC]', changesAddress && '[CHANGES ADDRESS]'];
  const value = (one: Value): string => [one ?? []].flat().join(', ') || '(none)';
  const price = (one: Price | null): string => (one?.net ?? 0).toFixed(2);
  const details = [
    ...(creates ? describeCreated(creates) : []),
    ...differences.map(({ field, from, to }) => `${field}: ${value(from)} -> ${value(to)}`),
    monthlyPrice && `price: ${price(monthlyPrice.from)} -> ${price(monthlyPrice.to)} ${perMonth(currency)}`,
    costsTraffic && `traffic: ${costsTraffic}`,
  ];
  return [
    [changeLine(change), ...marks].filter(Boolean).join('  '),
    ...details.flatMap((line) => (line ? `    ${line}` : [])),
  ];
}

function renderEffects(changes: ExplainedChange[], currency?: string): string[] {
  const traffic = changes.filter(({ costsTraffic }) => costsTraffic).length;
  const addresses = changes.filter(({ changesAddress }) => changesAddress).length;
  // Each Service that shares a load balancer shows its price.
  const priced = changes.flatMap(({ monthlyPrice }) => monthlyPrice ?? []);
  const prices = new Map(priced.map((one, index) => [one.loadBalancer ?? index, one]));
  const total = [...prices.values()].reduce((sum, { from, to }) => sum + (to?.net ?? 0) - (from?.net ?? 0), 0);
  return [
    traffic + addresses > 0 && `Changes that cost traffic: ${traffic}. That change an address: ${addresses}.`,
    prices.size > 0 && `Price: ${total < 0 ? '' : '+'}${total.toFixed(2)} ${perMonth(currency)}.`,
  ].filter((line) => line !== false);
}
