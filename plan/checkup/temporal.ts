// What `lotse doctor` makes of Temporal.
import { quote } from '../problem.js';
import { fail, faultsOr, ok, warn, type Verdict } from './verdict.js';

export interface OutsideTemporal {
  address: string;
  namespace: string;
  /** Why it does not answer. */
  error?: string;
  isSearchable: boolean;
}

export function judgeOutsideTemporal({ address, namespace, error, isSearchable }: OutsideTemporal): Verdict[] {
  const server = `Namespace ${quote(namespace)} at ${address}`;
  if (error !== undefined) {
    const cure = 'create the namespace, or correct TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE and the TLS settings';
    return [fail(`${server} does not answer (${error}): ${cure}`)];
  }
  return faultsOr(`${server} answers`, [
    !isSearchable &&
      warn(
        `${server} lacks the search attributes LotseState and LotseServer, so the UI cannot filter by them: if "lotse run" may not register them, add both as Keyword`,
      ),
  ]);
}

export interface EmbeddedFacts {
  /** Why the server's program cannot be run. */
  programErrors: string[];
  stateDir: string;
  isWritable: boolean;
}

/** No fault is fatal, for the command may be run far from where Lotse does. */
export function judgeEmbeddedTemporal({ programErrors, stateDir, isWritable }: EmbeddedFacts): Verdict[] {
  if (programErrors.length > 0) return programErrors.map(warn);
  return [
    isWritable
      ? ok(`Embedded, with its database in ${stateDir}`)
      : warn(`LOTSE_STATE_DIR ${stateDir} cannot be written, so history is kept in memory: mount a volume there`),
  ];
}
