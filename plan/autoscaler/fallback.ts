// A pool's `fallback` list. Lotse tries it in order itself, and gives the autoscaler a further group for each entry,
// because one of the autoscaler's groups has one server type and one location.
import type { ServerType, Availability } from '../../hetzner/server-types.js';
import type { Choice, Groups, Pool } from './pool.js';

/** The pool's own server type and location, and then each of its fallbacks. */
export function choicesOf(pool: Pool): Choice[] {
  return [pool, ...furtherGroups(pool)].map(({ serverType, location }) => ({ serverType, location }));
}

/**
 * A group's name has only what its entry sets, so that an edit of the pool's own type or location renames none. They get
 * no placement group, because the autoscaler exits if the groups that share one may together outgrow it.
 */
export function furtherGroups(pool: Pool): Pool[] {
  const groups = (pool.fallback ?? []).map(({ serverType, location }) => ({
    ...pool,
    name: [pool.name, serverType, location].filter(Boolean).join('-'),
    min: 0,
    serverType: serverType ?? pool.serverType,
    location: location ?? pool.location,
    placementGroup: undefined,
    fallback: undefined,
  }));
  // With a list of locations, an entry may be what one of the pools has anyway.
  return groups.filter((group) => [pool, ...groups].find((other) => isSameChoice(group, other)) === group);
}

/** Every group that the autoscaler gets. */
export function autoscalerGroups({ pools }: Groups): Pool[] {
  return pools.flatMap((pool) => [pool, ...furtherGroups(pool)]);
}

export function availabilityOf({ serverType, location }: Choice, types: ServerType[]): Availability | undefined {
  return types.find(({ name }) => name === serverType)?.locations.find((one) => one.location === location);
}

/** A price that Hetzner does not give is not within a limit. */
export function isWithinPrice({ maxMonthlyPrice }: Pool, choice: Choice, types: ServerType[]): boolean {
  return (
    maxMonthlyPrice === undefined || (availabilityOf(choice, types)?.monthlyPrice?.net ?? Infinity) <= maxMonthlyPrice
  );
}

export function hasPriceLimit({ pools }: Groups): boolean {
  return pools.some(({ fallback, maxMonthlyPrice }) => fallback && maxMonthlyPrice !== undefined);
}

/** The autoscaler knows no price limit, so it gets no group for a fallback that costs too much. */
export function withinPrices(groups: Groups, types: ServerType[]): Groups {
  const pools = groups.pools.map((pool) => ({
    ...pool,
    fallback: pool.fallback?.filter(({ serverType = pool.serverType, location = pool.location }) =>
      isWithinPrice(pool, { serverType, location }, types),
    ),
  }));
  return { ...groups, pools };
}

function isSameChoice(one: Choice, other: Choice): boolean {
  return one.serverType === other.serverType && one.location === other.location;
}
