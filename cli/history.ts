import type { WriteRecord } from '../activities/report.js';
import { goDuration } from '../plan/syntax/values.js';
import { loadHistory } from './history-source.js';
import type { ClusterChoice } from './local.js';
import { print, remark, table, toSeconds, type OutputOptions } from './output.js';
import { workflowIdOf } from './workflows.js';

export interface HistoryOptions extends OutputOptions, ClusterChoice {
  since?: string;
}

type Entry = Omit<WriteRecord, 'id' | 'also'>;

export async function history(object: string | undefined, options: HistoryOptions): Promise<number> {
  const id = object === undefined ? undefined : workflowIdOf(object);
  const since = options.since === undefined ? -Infinity : Date.now() - ageOf(options.since);
  const { records, knownSince } = await loadHistory(options);
  const entries = entriesOf(records, id).filter(({ at }) => Date.parse(at) >= since);
  const scope = `${id ? ` for ${id}` : ''}${options.since ? ` in the last ${options.since}` : ''}`;
  print(entries, options, () => (entries.length > 0 ? lines(entries) : [`No write is on record${scope}`]));
  if (knownSince !== undefined && Date.parse(knownSince) > since) {
    remark(`The history begins at ${toSeconds(knownSince)}. Nothing is known of the time before`);
  }
  return 0;
}

/** A target's change is listed once, under the workflow that made it, but its Node and its Service can each ask for it. */
function entriesOf(records: WriteRecord[], id: string | undefined): Entry[] {
  return records
    .filter(({ object, also }) => id === undefined || id === object || id === also)
    .map(({ at, object, change, cause, result }) => ({ at, object: id ?? object, change, cause, result }));
}

/** Go's durations end at hours, and a history is a week long. */
function ageOf(text: string): number {
  const age = goDuration.parse(text.replace(/^(\d+)d/, (_, days) => `${24 * Number(days)}h`));
  if (age === undefined || age <= 0)
    throw new Error(`--since is ${JSON.stringify(text)}: it must be a duration with a unit, such as 30m, 2h or 3d`);
  return age;
}

/** A change can fill a line by itself, so its cause goes beneath it rather than in a column. */
function lines(entries: Entry[]): string[] {
  return table([
    ['TIME', 'OBJECT', 'CHANGE'],
    ...entries.flatMap(({ at, object, change, cause, result }) => [
      [toSeconds(at), object, change],
      ['', '', `  cause: ${cause}; result: ${result}`],
    ]),
  ]);
}
