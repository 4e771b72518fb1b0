// `npm run contract -- run|clean --endpoint URL`, with CONTRACT_TOKEN. It reads none of the controller's variables:
// a shell that is set up for a cluster must not aim this at that cluster's project.
import { constants } from 'node:os';
import { createInterface } from 'node:readline';
import { Command, InvalidArgumentError, Option } from 'commander';
import { messageOf } from '../../lib/errors.js';
import { printable } from '../../lib/text.js';
import { pause } from '../../lib/time.js';
import { Api, type Connection } from './api.js';
import { guesses } from './guesses/index.js';
import { cleanUp, LABEL, resource } from './project.js';
import { exitCode, runSuite } from './suite.js';

function print(line: string): void {
  console.log(printable(line));
}

function isLoopback(hostname: string): boolean {
  return ['localhost', '127.0.0.1', '[::1]'].includes(hostname);
}

function parseEndpoint(text: string): string {
  const url = URL.parse(text);
  const isSafe = url?.protocol === 'https:' || (url?.protocol === 'http:' && isLoopback(url.hostname));
  if (!isSafe || url.href !== url.origin + url.pathname) {
    throw new InvalidArgumentError('It must be an https URL, or an http one on loopback, with nothing after its path.');
  }
  return url.href;
}

function connect(endpoint: string): Connection {
  const token = process.env.CONTRACT_TOKEN?.trim() ?? '';
  if (!/^[!-~]+$/.test(token)) {
    throw new Error('Set CONTRACT_TOKEN to a read-and-write token of an empty project. HCLOUD_TOKEN is never used.');
  }
  return { endpoint, token, pause };
}

const interrupt = new AbortController();

/** One Ctrl-C arrives twice, from the terminal and from npm, so a second signal cannot mean "skip the clean-up". */
function outliveSignals(): void {
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(name, () => {
      print(`Got ${name}. Whatever has been made is removed first.`);
      process.exitCode ??= 128 + constants.signals[name];
      interrupt.abort(new Error('Interrupted.'));
    });
  }
  // Ctrl-C also ends a `tee` that the output goes to.
  for (const stream of [process.stdout, process.stderr]) {
    stream.on('error', () => interrupt.abort(new Error('The output was closed.')));
  }
}

async function consents(): Promise<boolean> {
  print('Type "yes" to go on.');
  const lines = createInterface({ input: process.stdin, signal: interrupt.signal });
  const answer = await lines[Symbol.asyncIterator]().next();
  process.stdin.destroy();
  interrupt.signal.throwIfAborted();
  return !answer.done && answer.value.trim().toLowerCase() === 'yes';
}

const endpointOption = new Option('--endpoint <url>', 'the Cloud API, with its /v1')
  .argParser(parseEndpoint)
  .makeOptionMandatory();
const program = new Command('npm run contract --').description(
  "Tries the simulator's guesses on a Hetzner Cloud project, whose token is in CONTRACT_TOKEN.",
);

program
  .command('run')
  .description('states the cost, asks for consent, tries each guess in an empty project and cleans up')
  .addOption(endpointOption)
  .option('--location <name>', 'where servers and load balancers are made', 'fsn1')
  .option('--image <name>', "the servers' image, which must listen on port 22", 'debian-13')
  .action(async ({ endpoint, ...choices }: { endpoint: string; location: string; image: string }) => {
    const connection = connect(endpoint);
    outliveSignals();
    const findings = await runSuite({ ...connection, ...choices, guesses, print, consents, signal: interrupt.signal });
    process.exitCode ??= exitCode(findings);
  });

program
  .command('clean')
  .description(`removes all that has the label ${LABEL}, after a run that was killed`)
  .addOption(endpointOption)
  .action(async ({ endpoint }: { endpoint: string }) => {
    const api = new Api(connect(endpoint));
    // The clean-up sits out failures for minutes, but a mistyped endpoint should fail at once.
    await api.list('networks', resource);
    await cleanUp(api, print);
  });

program
  .command('list')
  .description('prints the guesses, and calls nothing')
  .action(() => {
    for (const guess of guesses) {
      print(`${guess.id}: ${guess.claim}${'untried' in guess ? ` Not tried: ${guess.untried}.` : ''}`);
    }
  });

await program.parseAsync().catch((error: unknown) => {
  console.error(printable(messageOf(error)));
  if (error !== interrupt.signal.reason || process.exitCode === undefined) process.exitCode = 1;
});
