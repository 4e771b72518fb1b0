import { afterEach, beforeEach, vi } from 'vitest';
import { guesses } from '../../testkit/contract/guesses/index.js';
import { runSuite, type SuiteOptions } from '../../testkit/contract/suite.js';
import { startSimulator, type Fault, type Simulator } from '../../simulator/index.js';

export let sim: Simulator;
export let output: string[];
let stall: Fault;

/**
 * Gives each test a simulator with Hetzner's timing, in which time passes and actions end only while the suite pauses.
 * So no verdict depends on the speed of the machine.
 */
export function useStoppedClock() {
  beforeEach(async () => {
    vi.useFakeTimers({ toFake: ['Date'] });
    // Some guesses are about bodies that the OpenAPI document forbids.
    sim = await startSimulator({ actionMs: 0, healthSecondMs: 1000, detachLagMs: 20_000, checkBodies: false });
    output = [];
    stallActions();
  });
  afterEach(async () => {
    vi.useRealTimers();
    await sim.close();
  });
}

function stallActions() {
  stall = sim.faults.stallAction({});
}

/** Lets actions end in their first reply, until the suite next pauses. */
export function hurryActions() {
  stall.clear();
}

async function pause(ms: number) {
  vi.setSystemTime(Date.now() + ms);
  stall.clear();
  stallActions();
}

export function run(options: Partial<SuiteOptions> = {}) {
  return runSuite({
    endpoint: sim.cloudUrl,
    token: sim.token,
    location: 'fsn1',
    image: 'debian-13',
    guesses,
    pause,
    print: (line) => output.push(line),
    consents: async () => true,
    signal: new AbortController().signal,
    ...options,
  });
}

export const only = (...ids: string[]) => ({ guesses: guesses.filter(({ id }) => ids.includes(id)) });

export const triedIds = guesses.filter((guess) => 'observe' in guess).map(({ id }) => id);

/** The names of all that the project holds. */
export function contents({ servers, networks, loadBalancers, certificates, primaryIps }: Simulator) {
  return [servers, networks, loadBalancers, certificates, primaryIps].flatMap((kind) =>
    kind.list().map(({ name }) => name),
  );
}
