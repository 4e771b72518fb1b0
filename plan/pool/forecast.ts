// All that a pool would create, erase and delete from here on, for `lotse plan` and for a pool that is paused.
import type { Price } from '../../hetzner/prices.js';
import { availabilityOf } from '../autoscaler/fallback.js';
import type { Problem } from '../problem.js';
import { heldBack, memberBrake } from './brakes.js';
import { candidatesOf, renewalOf, startBrake, surplusOf } from './candidates.js';
import { shortfall } from './fill.js';
import type { Situation } from './situation.js';
import { nextChoice } from './stock.js';

export interface Forecast {
  changes: { description: string; removal: boolean; monthlyPrice?: { from?: Price; to?: Price } }[];
  problems: Problem[];
}

export function forecast(situation: Situation): Forecast {
  const choice = nextChoice(situation);
  const isRefused = 'severity' in choice;
  const server = isRefused ? 'a new server' : `a ${choice.serverType} in ${choice.location}`;
  const to = isRefused ? undefined : availabilityOf(choice, situation.serverTypes)?.monthlyPrice;
  const hasOpenSuccessor = situation.record.rollout?.phase === 'create';
  const missing = Math.max(shortfall(situation) - Number(hasOpenSuccessor), 0);

  const result: Forecast = { changes: [], problems: [] };
  for (let count = 1; count <= missing && !isRefused; count++)
    result.changes.push({
      description: `create ${server} (${count} of ${missing})`,
      removal: false,
      monthlyPrice: { to },
    });
  let needsServer = missing > 0;

  const candidates = candidatesOf(situation);
  const brake = candidates.length > 0 ? startBrake(situation) : undefined;
  if (brake) result.problems.push(brake);
  // The successor of a rollout under way is no surplus.
  let surplus = surplusOf(situation) - Number(situation.record.rollout?.method === 'replace');
  for (const { member } of brake?.severity === 'blocked' ? [] : candidates) {
    const { name, monthlyPrice: from } = member.server;
    const isSpare = name === situation.record.spare;
    const method = isSpare || (surplus > 0 && member.counts) ? 'remove' : renewalOf(member, situation);
    const reason = method && memberBrake(member, situation);
    if (reason) result.problems.push(heldBack([name], reason));
    if (!method || reason) continue;
    if (method === 'remove' && !isSpare) surplus--;
    needsServer ||= method === 'replace';
    const changes = {
      remove: { description: `drain and delete the surplus server ${name}`, monthlyPrice: { from } },
      replace: { description: `replace server ${name} by ${server}, and delete it`, monthlyPrice: { from, to } },
      rebuild: { description: `drain, erase and rebuild server ${name}` },
    };
    result.changes.push({ ...changes[method], removal: true });
  }
  if (isRefused && needsServer) result.problems.push(choice);
  return result;
}
