import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../lib/errors.js';
import { AccessDenied } from './api.js';
import type { Lab } from './lab.js';

interface Claim {
  id: string;
  claim: string;
}

/** A guess is confirmed if `observe` gives `expected`, which is what the simulator does. */
export type Guess = Claim & ({ expected: unknown; observe: (lab: Lab) => Promise<unknown> } | { untried: string });

export interface Finding extends Claim {
  verdict: 'confirmed' | 'refuted' | 'not tried';
  detail?: string;
  /** It was not tried because a request went wrong. */
  failed?: true;
}

/** Nothing went wrong, but the state that a guess speaks of did not come about. */
export class Inconclusive extends Error {}

export async function judge(guess: Guess, lab: Lab): Promise<Finding> {
  const { id, claim } = guess;
  if ('untried' in guess) return { id, claim, verdict: 'not tried', detail: guess.untried };
  try {
    const seen = await guess.observe(lab);
    if (isDeepStrictEqual(seen, guess.expected)) return { id, claim, verdict: 'confirmed' };
    const detail = `expected ${JSON.stringify(guess.expected)}, saw ${JSON.stringify(seen)}`;
    return { id, claim, verdict: 'refuted', detail };
  } catch (error) {
    if (error instanceof AccessDenied) throw error;
    const finding: Finding = { id, claim, verdict: 'not tried', detail: messageOf(error) };
    return error instanceof Inconclusive ? finding : { ...finding, failed: true };
  }
}

export function describeFinding({ verdict, id, claim, detail }: Finding): string[] {
  return [`${verdict.padEnd(10)} ${id}: ${claim}`, ...(detail ? [`${''.padEnd(12)} ${detail}`] : [])];
}
