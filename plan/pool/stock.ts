// Which server type and location a new server gets, or why it gets none.
import { isRecent, MINUTE } from '../../lib/time.js';
import { availabilityOf, choicesOf, isWithinPrice } from '../autoscaler/fallback.js';
import { checkSubnet } from '../autoscaler/offer.js';
import { architectureOf, type Choice } from '../autoscaler/pool.js';
import { blocked, waiting, type Problem } from '../problem.js';
import type { Situation } from './situation.js';

/** How long a type and location are passed over after Hetzner had none. The catalogue's own flag is often wrong. */
const SOLD_OUT_FOR = 5 * MINUTE;
/** A quota can be raised, and a placement group emptied, with no sign to Lotse. */
const REFUSAL_HOLDS = 10 * MINUTE;
/** Each attempt is billed for an hour. */
const MAX_FAILURES = 2;

export function choiceKey({ serverType, location }: Choice): string {
  return `${serverType}/${location}`;
}

export function hasStopped({ record: { failures }, script }: Pick<Situation, 'record' | 'script'>): boolean {
  // A new boot script is an edit too, and the usual cure. The sweep does not read it.
  return (
    failures !== undefined && failures.count >= MAX_FAILURES && (script.version ?? failures.script) === failures.script
  );
}

export function nextChoice(situation: Situation): (Choice & { image: number }) | Problem {
  const { pool, record, now } = situation;
  const obstacle = obstacleOf(situation);
  if (obstacle) return obstacle;

  const reasons: string[] = [];
  let retryAt = Infinity;
  for (const choice of choicesOf(pool)) {
    const image = record.images[architectureOf(choice.serverType)]?.id;
    const soldOutAt = record.soldOutAt[choiceKey(choice)] ?? -Infinity;
    const isSoldOut = isRecent(soldOutAt, SOLD_OUT_FOR, now);
    const reason = isSoldOut ? 'is sold out' : whyRuledOut(choice, situation);
    if (reason === undefined && image !== undefined) return { ...choice, image };
    reasons.push(`${choice.serverType} in ${choice.location} ${reason ?? 'has no image'}`);
    if (isSoldOut) retryAt = Math.min(retryAt, soldOutAt + SOLD_OUT_FOR);
  }
  const message = `The pool needs a server, but ${reasons.join(', and ')}`;
  return retryAt === Infinity
    ? blocked('NoUsableServerType', `${message}: change serverType, fallback or maxMonthlyPrice`)
    : { ...waiting({}, 'OutOfStock', `${message}: wait, or add a fallback`, retryAt), alarming: true };
}

function obstacleOf(situation: Situation): Problem | undefined {
  const { pool, record, script, network, now } = situation;
  const { failures, refusal } = record;
  if (script.problem) return script.problem;
  if (failures && hasStopped(situation)) {
    const cure = `check the boot script and the image, and then edit the pool or run "lotse resync pool/${pool.name}"`;
    const message = `The pool creates no more servers, because ${failures.count} in a row have failed (${failures.last}): ${cure}`;
    return blocked('ServersDoNotJoin', message);
  }
  if (refusal && isRecent(refusal.at, REFUSAL_HOLDS, now)) return blocked(refusal.reason, refusal.message);
  return network && checkSubnet(pool, 'subnetIPRange', pool.subnetIPRange, { network })[0];
}

function whyRuledOut(choice: Choice, { pool, serverTypes, now }: Situation): string | undefined {
  const offer = availabilityOf(choice, serverTypes);
  if (!offer) return 'is not offered';
  if ((offer.unavailableAfter ?? Infinity) <= now) return 'is retired';
  if (isWithinPrice(pool, choice, serverTypes)) return undefined;
  return `costs ${offer.monthlyPrice?.net ?? 'an unknown amount'} a month, and maxMonthlyPrice is ${pool.maxMonthlyPrice}`;
}
