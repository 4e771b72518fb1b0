/** One finding of `lotse doctor`. Unless it is `ok`, the message names the cure. */
export interface Verdict {
  level: 'ok' | 'warning' | 'failed';
  message: string;
}

export function ok(message: string): Verdict {
  return { level: 'ok', message };
}

export function warn(message: string): Verdict {
  return { level: 'warning', message };
}

export function fail(message: string): Verdict {
  return { level: 'failed', message };
}

/** The faults among `candidates`, or else the word that all is well. */
export function faultsOr(allIsWell: string, candidates: (Verdict | false)[]): Verdict[] {
  const faults = candidates.filter((candidate) => candidate !== false);
  return faults.length > 0 ? faults : [ok(allIsWell)];
}
