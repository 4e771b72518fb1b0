import { randomBytes } from 'node:crypto';
import { messageOf } from '../../lib/errors.js';
import { Api, type Connection } from './api.js';
import { describeFinding, judge, type Finding, type Guess } from './guess.js';
import { Lab } from './lab.js';
import { cleanUp, requireEmpty } from './project.js';
import { describeQuote, getQuote } from './quote.js';

export interface SuiteOptions extends Connection {
  guesses: Guess[];
  location: string;
  image: string;
  print: (line: string) => void;
  /** Asked once the cost has been printed. */
  consents: () => Promise<boolean>;
  /** Ends the run, but not its clean-up. */
  signal: AbortSignal;
}

export async function runSuite(options: SuiteOptions): Promise<Finding[]> {
  const { guesses, print, signal } = options;
  const api = new Api(options, signal);
  await requireEmpty(api);
  const quote = await getQuote(api, options.location);
  print(`The project at ${options.endpoint} is empty.`);
  for (const line of describeQuote(quote)) print(line);
  if (!(await options.consents())) throw new Error('The answer was not "yes". Nothing was changed.');
  // The question may have stood for hours.
  await requireEmpty(api);

  const lab = new Lab(api, quote, options.image, randomBytes(4).toString('hex'));
  const findings: Finding[] = [];
  try {
    for (const guess of guesses) {
      const finding = await judge(guess, lab);
      signal.throwIfAborted();
      findings.push(finding);
      for (const line of describeFinding(finding)) print(line);
    }
  } catch (error) {
    print(`Stopped after ${findings.length} of ${guesses.length} guesses: ${messageOf(error)}`);
    throw error;
  } finally {
    await cleanUp(new Api(options), print, lab.run);
  }
  const count = (verdict: Finding['verdict']): string =>
    `${findings.filter((finding) => finding.verdict === verdict).length} ${verdict}`;
  print(`${count('confirmed')}, ${count('refuted')}, ${count('not tried')}`);
  return findings;
}

export function exitCode(findings: Finding[]): number {
  if (findings.some(({ verdict }) => verdict === 'refuted')) return 2;
  return findings.some(({ failed }) => failed) ? 1 : 0;
}
