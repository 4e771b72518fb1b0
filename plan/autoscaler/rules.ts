// What no single field shows. Most of these would stop the autoscaler at its start, or fail each scale-up.
import { quote, type Problem } from '../problem.js';
import { isLabelKey } from '../syntax/labels.js';
import { autoscalerGroups } from './fallback.js';
import { poolName } from './fields.js';
import { architectureOf, NODE_GROUP_LABEL, refusal, type Groups, type Pool } from './pool.js';

const MAX_PLACEMENT_GROUP = 10;

export function checkPools(groups: Groups): Problem[] {
  if (groups.pools.length === 0) {
    return [refusal(groups, 'it has no pool: list one under pools, or give a kops InstanceGroup of the role Node')];
  }
  const all = { ...groups, pools: autoscalerGroups(groups) };
  return all.pools.flatMap((pool) => {
    // A fallback's group has the rest from its pool.
    const ownRules = groups.pools.includes(pool) ? [sizes, placement, serverLabels, taints] : [];
    return [longName, repetition, image, ...ownRules]
      .flatMap((rule) => rule(pool, all) ?? [])
      .map((text) => refusal(pool, text));
  });
}

function sizes({ min, max, isKops }: Pool): string | undefined {
  const [least, most] = isKops ? ['spec.minSize', 'spec.maxSize'] : ['min', 'max'];
  return min > max ? `${least} is ${min}, above ${most} ${max}: lower the one or raise the other` : undefined;
}

function longName({ name }: Pool): string | undefined {
  return poolName.parse(name)
    ? undefined
    : `name is too long with its location or fallback: it must be ${poolName.accepts}`;
}

function repetition(pool: Pool, { pools }: Groups): string | undefined {
  const first = pools.find(({ name }) => name === pool.name);
  return first === pool ? undefined : 'name is repeated: give each pool its own';
}

function image(pool: Pool, groups: Groups): string | undefined {
  const architecture = architectureOf(pool.serverType);
  // The autoscaler does not fall back to the global image for an architecture that a pool's own leave out.
  if ((pool.imagesForArch ?? groups.imagesForArch)?.[architecture]) return undefined;
  const cure = pool.imagesForArch
    ? 'set it in the pool, whose images replace the global ones whole'
    : 'set it, or image';
  return `imagesForArch.${architecture} is missing, which ${pool.serverType} needs: ${cure}`;
}

function placement(pool: Pool, { pools }: Groups): string | undefined {
  const members = pools.filter(({ placementGroup }) => placementGroup === pool.placementGroup);
  const total = members.reduce((sum, { max }) => sum + max, 0);
  if (pool.placementGroup === undefined || members.at(-1) !== pool || total <= MAX_PLACEMENT_GROUP) return undefined;
  return `placementGroup ${quote(pool.placementGroup)} holds ${MAX_PLACEMENT_GROUP} servers, but its pools may grow to ${total}: lower max`;
}

function serverLabels({ name, serverLabels = {} }: Pool): string[] {
  return Object.entries(serverLabels).flatMap(([key, value]) => {
    if (key === NODE_GROUP_LABEL && value !== name) {
      return `serverLabels.${key} is ${quote(value)}, but the autoscaler sets it to the pool's name: remove it`;
    }
    if (key.startsWith('hetzner.cloud/')) return `serverLabels.${key} has a prefix that Hetzner reserves: rename it`;
    // Only kops' prefix can make a key that was valid too long.
    return isLabelKey(key) ? [] : `spec.nodeLabels gives the server label ${quote(key)}, which is too long: shorten it`;
  });
}

function taints({ taints = [] }: Pool): string | undefined {
  const names = taints.map(({ key, effect }) => `${key}:${effect}`);
  const repeated = names.find((name, index) => names.indexOf(name) < index);
  return repeated && `taints has ${quote(repeated)} twice, which Kubernetes refuses: keep one`;
}
