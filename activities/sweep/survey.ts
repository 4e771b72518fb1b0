import { monotonicNow } from '../../lib/time.js';
import { withPriority } from '../../lib/work.js';
import type { Clients } from '../context.js';
import type { Kind, Survey } from '../kind.js';

/** Looks at the whole cluster once and runs every planner, changing nothing. The sweep and `lotse plan` share it. */
export async function surveyCluster(
  clients: Clients,
  kinds: readonly Kind[],
  options: Pick<Survey, 'priority' | 'looksAhead' | 'groupsFile'>,
): Promise<Survey> {
  const survey: Survey = {
    ...options,
    startedAt: monotonicNow(),
    nodes: clients.cluster.nodes.all,
    findings: [],
    problems: [],
  };
  for (const kind of kinds) await withPriority(survey.priority, () => kind.survey?.(clients, survey));
  return survey;
}
