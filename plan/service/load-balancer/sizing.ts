import type { LoadBalancerType } from '../../../hetzner/load-balancer.js';
import { blocked, quote, warning, type Problem } from '../../problem.js';
import { annotations, type Options } from '../annotations.js';
import type { BalancerView } from '../world.js';

const DEFAULT_TYPE = 'lb11';

export interface Demand {
  targets: number;
  listeners: number;
}

/** The type that the load balancer should have. Undefined if there is none yet and none can be had. */
export function chooseType(
  options: Options,
  current: LoadBalancerType | undefined,
  demand: Demand,
  world: Pick<BalancerView, 'types' | 'now'>,
  problems: Problem[],
): LoadBalancerType | undefined {
  const available = world.types
    .filter(({ id, unavailableAfter = Infinity }) => id === current?.id || unavailableAfter > world.now)
    .sort((a, b) => a.maxTargets - b.maxTargets);
  const lookUp = (key: string, name: string): LoadBalancerType | undefined => {
    const type = [...(current ? [current] : []), ...available].find((one) => [one.name, String(one.id)].includes(name));
    const choices = available.map((one) => one.name).join(', ');
    if (!type)
      problems.push(blocked('InvalidLoadBalancerType', `${key} is ${quote(name)}: it must be one of ${choices}`));
    return type;
  };

  if (!options.type && !current) {
    const message = `No type is set, so it is ${DEFAULT_TYPE}: set ${annotations.type.key} or ${annotations.type.variable}`;
    problems.push(warning('LoadBalancerTypeUnconfigured', message));
  }
  let type = lookUp(annotations.type.key, options.type || (current?.name ?? DEFAULT_TYPE)) ?? current;
  const ceiling = options.maxType ? lookUp(annotations.maxType.key, options.maxType) : undefined;
  if (type && options.maxType) {
    const floor = current && current.maxTargets > type.maxTargets ? current : type;
    const steps = [
      floor,
      ...available.filter(
        ({ maxTargets }) => maxTargets > floor.maxTargets && maxTargets <= (ceiling?.maxTargets ?? 0),
      ),
    ];
    type =
      steps.find((step) => step.maxTargets >= demand.targets && step.maxListeners >= demand.listeners) ?? steps.at(-1);
  }
  if (type?.unavailableAfter !== undefined) {
    const message = `Type ${type.name} is deprecated and is not sold after ${new Date(type.unavailableAfter).toISOString()}: choose another ${annotations.type.key}`;
    problems.push(warning('LoadBalancerTypeDeprecated', message));
  }
  return type;
}
