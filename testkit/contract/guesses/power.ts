import { z } from 'zod';
import { ACCEPTED } from '../api.js';
import type { Guess } from '../guess.js';
import { Subject, type Lab } from '../lab.js';
import { outcomeDuring } from './actions.js';

async function statusOf({ api }: Lab, { path }: Subject): Promise<string> {
  return (await api.read(path, z.object({ server: z.object({ status: z.string() }) }))).server.status;
}

/** The shared server, which an earlier guess may have left off. */
async function runningServer(lab: Lab): Promise<Subject> {
  const server = new Subject('servers', (await lab.server()).id);
  if ((await statusOf(lab, server)) === 'off') await lab.api.change(...server.action('poweron'));
  return server;
}

export const powerGuesses: Guess[] = [
  {
    id: 'power-shows-at-once',
    claim: 'A server reads as off as soon as the action of its poweroff has ended.',
    expected: 'off',
    async observe(lab) {
      const server = await runningServer(lab);
      await lab.api.change(...server.action('poweroff'));
      return statusOf(lab, server);
    },
  },
  {
    id: 'power-repeated',
    claim: 'A running server accepts poweron, and one that is off accepts poweroff.',
    expected: [ACCEPTED, ACCEPTED],
    async observe(lab) {
      const server = await runningServer(lab);
      const whenRunning = await lab.api.outcome(...server.action('poweron'));
      await lab.api.change(...server.action('poweroff'));
      return [whenRunning, await lab.api.outcome(...server.action('poweroff'))];
    },
  },
  {
    id: 'power-actions-listed',
    claim: "A server's actions, sorted by falling ID, begin with the latest, even while it runs.",
    expected: ['start_server', 'stop_server'],
    async observe(lab) {
      const server = await runningServer(lab);
      await lab.api.change(...server.action('poweroff'));
      const started = await lab.api.start(...server.action('poweron'));
      const listing = z.object({ actions: z.array(z.object({ command: z.string() })) });
      const { actions } = await lab.api.read(`${server.path}/actions?sort=id:desc`, listing);
      await lab.api.finish(started);
      return actions.slice(0, 2).map(({ command }) => command);
    },
  },
  {
    id: 'busy-server',
    claim: 'A server that is being switched off is locked for poweron.',
    expected: 'locked',
    async observe(lab) {
      const server = await runningServer(lab);
      return outcomeDuring(lab.api, server.action('poweroff'), server.action('poweron'));
    },
  },
];
