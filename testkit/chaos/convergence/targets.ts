// Which targets a load balancer must have, and which it must have lost.
import type { LoadBalancer } from '../../../simulator/index.js';
import { cannotServe, mayBeDrained, targetName, type Exposure, type Intent, type Member } from '../intent.js';

type Target = LoadBalancer['targets'][number];

/** Those that it must have. */
export function requiredTargets(intent: Intent, user: Exposure): string[] {
  return intent.targetsOf(user, (member) => !cannotServe(member, user));
}

/** Whether a target that is not required may stay all the same. */
export function mayStay(intent: Intent, user: Exposure, target: Target): boolean {
  const member = intent.memberBehind(target);
  if (!member || member.excluded || requiredTargets(intent, user).includes(targetName(target))) return false;
  // While no selected Node can serve, the last healthy targets stay.
  if (!intent.selects(user, member)) return requiredTargets(intent, user).length === 0;
  if (member.scalingDown && user.pods?.[member.name] === 'ready') return true;
  const isHealthy = target.health_status?.some(({ status }) => status === 'healthy');
  return mayBeDrained(member, user) && (!isHealthy || mayBrake(intent, user) || mayPredateLotse(member, user));
}

/** If at least half of the selected Nodes can serve, no brake holds. */
function mayBrake(intent: Intent, user: Exposure): boolean {
  const selected = intent.living.filter((member) => intent.selects(user, member));
  const fit = selected.filter((member) => !cannotServe(member, user) && !member.cordoned && !member.scalingDown);
  return fit.length < selected.length / 2;
}

/** A cordon that is older than Lotse's work on a load balancer is not acted on. */
function mayPredateLotse({ cordoned, cordonedAt = 0 }: Member, { publishedAt = 0, shared, guest }: Exposure): boolean {
  return cordoned === true && (cordonedAt <= publishedAt || shared !== undefined || guest === true);
}
