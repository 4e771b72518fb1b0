import { beforeAll, describe, expect, it } from 'vitest';
import { joined } from '../support/observe.js';
import { becomesFenced, podOn, powerRequests, reachesPhase, repairEnv, repairValues } from '../support/repair.js';
import { robotEnv, robotJoined } from '../support/robot.js';
import { slow } from '../support/scale.js';
import { useStack } from '../support/use-stack.js';

describe('a repair is finished, with each power action sent once', slow, () => {
  const env = { ...repairEnv, ...robotEnv, LOTSE_ROBOT_HOUR: '60s', LOTSE_REPAIR_TIMEOUT: '40s' };
  const stack = useStack({ chartValues: repairValues, lotse: { env } });
  beforeAll(() => stack.lotse.start());

  const mishaps = {
    kill: async () => {
      await stack.lotse.kill();
      await stack.lotse.start();
    },
    wipe: async () => {
      await stack.lotse.kill();
      await stack.temporal.wipe();
      await stack.lotse.start();
    },
  };

  it.for(['kill', 'wipe'] as const)('after a %s at each step', { timeout: 300_000 }, async (name) => {
    const { sim, kube } = stack;
    const { server } = await joined(stack, name);
    const evict = await podOn(stack, name);
    const path = (action: string) => `/servers/${server.id}/actions/${action}`;
    /** The first request never arrives, as if Lotse had died straight after its note. The second gets no reply. */
    const sabotage = (action: string) => {
      const lost = sim.faults.drop({ path: path(action), times: 1 });
      const unanswered = sim.faults.hold(
        { path: path(action), when: () => sim.log.writes({ path: path(action) }).length > 1 },
        'after',
      );
      return async () => {
        await lost.reached;
        await mishaps[name]();
        await unanswered.reached;
        await mishaps[name]();
        unanswered.clear();
      };
    };
    const [poweringOff, poweringOn] = [sabotage('poweroff'), sabotage('poweron')];

    await kube.setReady(name, 'Unknown');
    await poweringOff();
    await becomesFenced(stack, name);
    await mishaps[name]();
    expect(sim.servers.get(name).status).toBe('off');
    await evict();
    await poweringOn();
    await becomesFenced(stack, name, false);
    await mishaps[name]();
    await kube.setReady(name, true);
    await reachesPhase(stack, name, 'recovered');

    expect(sim.servers.get(name).status).toBe('running');
    expect(sim.servers.actions(server.id).map(({ command }) => command)).toEqual(['stop_server', 'start_server']);
    expect(powerRequests(stack, server.id)).toEqual(['poweroff', 'poweroff', 'poweron', 'poweron']);
  });

  it.for(['kill', 'wipe'] as const)('on Robot, after a %s at each press', { timeout: 300_000 }, async (mishap) => {
    const { sim, kube } = stack;
    const name = `robot-${mishap}`;
    const { number } = await robotJoined(stack, name);
    const evict = await podOn(stack, name);
    const presses = { api: 'robot', method: 'POST', path: `/reset/${number}` } as const;
    /** The press takes effect, and Lotse dies before it has the reply. */
    const interruptPress = async (cause: () => Promise<unknown>) => {
      const unanswered = sim.faults.hold({ ...presses, times: 1 }, 'after');
      await cause();
      await unanswered.reached;
      await mishaps[mishap]();
      unanswered.clear();
    };

    await interruptPress(() => kube.setReady(name, 'Unknown'));
    await becomesFenced(stack, name);
    await interruptPress(evict);
    await becomesFenced(stack, name, false);
    await kube.setReady(name, true);
    await reachesPhase(stack, name, 'recovered');

    expect(sim.robot.get(number)?.operating_status).toBe('running');
    expect(sim.log.writes(presses).map(({ body }) => body)).toEqual([{ type: 'power_long' }, { type: 'power' }]);
  });
});
