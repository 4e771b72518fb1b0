// Which changes of health deserve an Event.
import type { Condition } from '../../kube/objects.js';
import { HOUR } from '../../lib/time.js';
import { portsHave } from './load-balancer/health.js';
import type { Health } from './status.js';

/** A port that flaps is announced this often in an hour. The condition follows it regardless. */
const LOSSES_AN_HOUR = 2;

/** What Events have said about one Service. */
export interface Announced {
  /** The ports whose last Event was a loss. */
  down: number[];
  /** The losses of the last hour. */
  losses: { port: number; at: number }[];
}

export interface HealthEvent {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
}

/** For a process that has announced nothing yet. Its predecessor has announced what the condition says. */
export function announcedBy(condition: Condition | undefined, { up, down }: Health): Announced {
  return { down: condition?.status !== 'False' ? [] : down.length > 0 ? down : up, losses: [] };
}

export function planHealthEvents(
  before: Announced,
  { up, down, condition }: Health,
  now: number,
): { events: HealthEvent[]; announced: Announced } {
  const losses = before.losses.filter(({ at }) => at > now - HOUR);
  const isFlapping = (port: number): boolean => losses.filter((loss) => loss.port === port).length >= LOSSES_AN_HOUR;
  const lost = down.filter((port) => !before.down.includes(port) && !isFlapping(port));
  const back = up.filter((port) => before.down.includes(port));

  const events: HealthEvent[] = [];
  if (back.length > 0)
    events.push({ type: 'Normal', reason: 'HealthyTargetBack', message: `${portsHave(back)} a healthy target again` });
  if (lost.length > 0) events.push({ type: 'Warning', reason: condition.reason, message: condition.message });
  return {
    events,
    announced: {
      down: [...before.down.filter((port) => !back.includes(port)), ...lost],
      losses: [...losses, ...lost.map((port) => ({ port, at: now }))],
    },
  };
}
