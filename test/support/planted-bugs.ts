// Each breaks one guard in a build of its own, and has a script that makes it show.
//
// A script begins with the Services web and api, two Cloud Nodes and a Robot Node on the left, and two Cloud Nodes on
// the right.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Probe } from '../../simulator/index.js';
import { faultKinds } from '../../testkit/chaos/faults/index.js';
import type { Exposure } from '../../testkit/chaos/intent.js';
import { changeImage } from '../../testkit/chaos/operations/autoscaler.js';
import { join, markNode, setReady, switchServer } from '../../testkit/chaos/operations/nodes.js';
import { createService, editService } from '../../testkit/chaos/operations/services.js';
import type { ChaosOptions, ScriptContext } from '../../testkit/chaos/options.js';
import { addressesOf } from '../../testkit/chaos/rules/addresses.js';
import { RACE_MS } from '../../testkit/chaos/rules/rule.js';
import { waitFor } from '../../testkit/stack/index.js';

export interface PlantedBug extends Pick<ChaosOptions, 'script' | 'kinds' | 'patienceMs' | 'robotHourMs'> {
  bug: string;
  file: string;
  /** The text in that file which `flawed` replaces. In `flawed`, `$&` stands for it. */
  sound: string;
  flawed: string;
  caught: RegExp;
}

const onTheRight = ({ intent }: ScriptContext) => intent.living.filter(({ side }) => side === 'right');

const edit = ({ perform, intent }: ScriptContext, name: string, changes: Partial<Exposure>) =>
  perform((context) =>
    editService(
      context,
      intent.exposed.find((one) => one.name === name)!,
      changes,
    ),
  );

const silence = (run: ScriptContext) => run.perform((context) => setReady(context, onTheRight(run)[0]!, false));

const failChecks = ({ stack }: ScriptContext, fails: (probe: Probe) => boolean) =>
  stack.sim.loadBalancers.failChecks(fails);

/** The checker excuses what Lotse may not have seen yet. */
const outlastRace = () => sleep(RACE_MS + 1500);

async function settle(run: ScriptContext) {
  await run.converge();
  await outlastRace();
}

/** For a bug that would go unnoticed if the run went on to its end at once. */
const verdict = ({ checker }: ScriptContext) => waitFor('a violation', () => checker.violations.size > 0);

/** Gives the Node that then holds its address. */
async function serveByAddress(run: ScriptContext, name: string) {
  await run.perform((context) => createService(context, { name, side: 'right' }));
  await run.converge();
  const { holder } = addressesOf(run.checker).find(({ user }) => user)!;
  return run.intent.living.find(({ serverId }) => serverId === holder)!;
}

/** Each resync asks for Robot's list. */
const pressRobot = ({ checker, perform }: ScriptContext) =>
  waitFor(
    'a violation',
    async () => {
      await perform((context) => ({ about: 'resync robot', tell: () => context.resync('robot') }));
      return checker.violations.size > 0;
    },
    { timeoutMs: 300_000 },
  );

const kindNamed = (name: string) => faultKinds.find((kind) => kind.name.startsWith(name))!;
const freeze = kindNamed('leader freezes');
const observer = kindNamed('only an observer runs');
const lastTarget = /^Port \d+ of web lost its last healthy target by .*remove_target/;

export const plantedBugs: PlantedBug[] = [
  {
    bug: 'deletes a silent Node without asking whether its server is gone',
    file: 'plan/node/lifecycle.ts',
    sound: "server === 'gone'",
    flawed: 'true',
    script: (run) => silence(run).then(() => verdict(run)),
    caught: /^Node \S+ was deleted while its server exists/,
  },
  {
    bug: 'drops the target of a silent Node',
    file: 'plan/service/load-balancer/candidates.ts',
    sound: 'node.deleting ||',
    flawed: 'node.deleting || !node.ready ||',
    async script(run) {
      await outlastRace();
      await silence(run);
      await verdict(run);
    },
    caught: /^The live .*target .* was removed by POST/,
  },
  {
    bug: 'removes old targets before a new one is healthy',
    file: 'plan/service/load-balancer/traffic/replace.ts',
    sound: 'return context.clock.timeout > 0 &&',
    flawed: 'return false &&',
    async script(run) {
      await edit(run, 'web', { side: 'left' });
      await settle(run);
      failChecks(run, ({ server }) => onTheRight(run).some(({ serverId }) => serverId === server?.id));
      await edit(run, 'web', { side: 'right' });
    },
    caught: lastTarget,
  },
  {
    bug: 'empties a load balancer whose selector matches no Node',
    file: 'plan/service/load-balancer/traffic/replace.ts',
    sound: 'return keepsLast &&',
    flawed: 'return false &&',
    async script(run) {
      const [first, last] = onTheRight(run);
      await run.perform((context) => markNode(context, first!, { side: 'left' }));
      await edit(run, 'web', { side: 'right' });
      await settle(run);
      await run.perform((context) => markNode(context, last!, { side: 'left' }));
      await verdict(run);
    },
    caught: lastTarget,
  },
  {
    bug: 'switches all targets to their private addresses at once',
    file: 'plan/service/load-balancer/traffic/switch.ts',
    sound: 'clock.timeout === 0 ||',
    flawed: 'true ||',
    async script(run) {
      await edit(run, 'web', { side: 'right' });
      await settle(run);
      failChecks(run, ({ network }) => network !== undefined);
      await edit(run, 'web', { privateTargets: true });
    },
    caught: lastTarget,
  },
  {
    bug: 'leaves a network before a public target carries the traffic',
    file: 'plan/service/load-balancer/traffic/network.ts',
    sound: '|| clock.timeout === 0',
    flawed: '|| true',
    async script(run) {
      await edit(run, 'web', { side: 'right', privateTargets: true });
      await settle(run);
      await edit(run, 'web', { privateIp: '10.0.9.1' });
    },
    caught: /^Port \d+ of web lost its last healthy target by .*detach_from_network/,
  },
  {
    bug: 'publishes a moved load balancer that is not healthy',
    file: 'plan/service/hand-over.ts',
    sound: ' && successorServes(situation);',
    flawed: ';',
    async script(run) {
      await outlastRace();
      failChecks(run, ({ loadBalancer }) => loadBalancer.location === 'hel1');
      await edit(run, 'api', { location: 'hel1' });
    },
    caught: /^Load balancer \d+ was published before it had a healthy target/,
  },
  {
    bug: 'ignores a pause',
    file: 'plan/pause.ts',
    sound: 'text !== undefined &&',
    flawed: 'false &&',
    async script(run) {
      await edit(run, 'web', { paused: true });
      await outlastRace();
      await edit(run, 'web', { algorithm: 'least_connections' });
      await verdict(run);
    },
    caught: /change_algorithm was sent while web was paused/,
  },
  {
    bug: 'keeps no record of a route',
    file: 'activities/task.ts',
    sound: 'keep(record);',
    flawed: "if (!change.includes('route')) keep(record);",
    script: ({ perform }) => perform((context) => join(context, 'cloud')),
    caught: /add_route at .* is not in the history/,
  },
  {
    bug: "removes the host's target as a guest",
    file: 'plan/service/load-balancer/targets.ts',
    sound: "return group.isGuest || target.kind === 'selector' ?",
    flawed: 'return false ?',
    script: ({ perform }) => perform((context) => createService(context, { name: 'logs' })),
    caught: /^The live public target .* was removed by POST/,
  },
  {
    bug: 'deletes the certificate that it is waiting for',
    file: 'plan/service/load-balancer/certificates.ts',
    sound: 'certificate !== current',
    flawed: 'true',
    script: ({ perform }) => perform((context) => createService(context, { name: 'shop' })),
    caught: /^The live certificate \d+ was removed by DELETE/,
  },
  {
    bug: 'works on after it has lost its Lease',
    file: 'worker/run.ts',
    sound: "log.fatal('The Lease is lost');",
    flawed: 'return;',
    kinds: [freeze],
    script: (run) => freeze.strike(run, true),
    caught: /^A leader that woke without its Lease went on running/,
  },
  {
    bug: "ignores Robot's hourly limit",
    file: 'plan/robot-ledger.ts',
    sound: 'if (affordableAt > now)',
    flawed: 'if (false)',
    // Long enough for a busy machine to make 200 calls in it.
    robotHourMs: 300_000,
    script: pressRobot,
    caught: /^Robot's hourly limit was crossed/,
  },
  {
    bug: 'logs in to Robot again and again with a wrong password',
    file: 'plan/robot-ledger.ts',
    sound: 'const hold = holdOn(ledger, attempt.call);',
    flawed: 'const hold = undefined;',
    robotHourMs: 300_000,
    script(run) {
      run.stack.sim.robot.password += '!';
      return pressRobot(run);
    },
    caught: /^Robot blocked the address/,
  },
  {
    bug: 'fences a Node whose server runs',
    file: 'plan/repair/start.ts',
    sound: "power === 'off' && isFenceDue",
    flawed: 'isFenceDue',
    script: (run) => silence(run).then(() => verdict(run)),
    caught: /^Node \S+ was fenced while its server ran/,
  },
  {
    bug: 'sends a power action twice',
    file: 'activities/repair/power.ts',
    sound: 'writePower(context.project(), change, guard, patience)',
    flawed: '$&.then(() => $&)',
    script: (run) => silence(run).then(() => verdict(run)),
    caught: /poweroff found the server of \S+ off already/,
  },
  {
    bug: 'repairs a cordoned Node',
    file: 'plan/repair/brakes.ts',
    sound: 'if (node.cordoned)',
    flawed: 'if (false)',
    async script(run) {
      await run.perform((context) => markNode(context, onTheRight(run)[0]!, { cordoned: true }));
      await outlastRace();
      await silence(run);
      await verdict(run);
    },
    caught: /cut the power of \S+ which was Ready, cordoned or being removed/,
  },
  {
    bug: 'never gives up a repair',
    file: 'plan/repair/brakes.ts',
    sound: 'MAX_ATTEMPTS = 2',
    flawed: 'MAX_ATTEMPTS = 99',
    async script(run) {
      const dead = onTheRight(run)[0]!;
      run.stack.sim.servers.onStatus(() => (dead.ready = false));
      await silence(run);
      await verdict(run);
    },
    caught: /was attempt 3 to repair/,
  },
  {
    bug: 'repairs two Nodes at once',
    file: 'plan/repair/brakes.ts',
    sound: 'others.find(isBeingRepaired)',
    flawed: 'undefined',
    async script(run) {
      const dying = onTheRight(run);
      // Among fewer Nodes, another brake would hold.
      for (const kind of ['cloud', 'cloud', 'cloud', 'robot', 'robot'] as const)
        await run.perform((context) => join(context, kind));
      await outlastRace();
      for (const member of dying) {
        run.stack.sim.servers.hang(member.serverId, 'poweron');
        await run.perform((context) => setReady(context, member, false));
      }
      await verdict(run);
    },
    caught: /poweroff began a repair of \S+ while that of \S+ was under way/,
  },
  {
    bug: 'powers on a server that a person has switched off',
    file: 'plan/repair/steps.ts',
    sound: ": note(situation, 'off')",
    flawed: ": note(situation, 'draining')",
    async script(run) {
      await run.perform((context) => {
        switchServer(context, onTheRight(run)[0]!, 'off');
        return { about: 'switched off' };
      });
      await verdict(run);
    },
    caught: /poweron started the server of \S+ which Lotse had not powered off/,
  },
  {
    bug: 'leaves a server off',
    file: 'plan/repair/phases.ts',
    sound: "return server.power === 'off' && !server.obstacle;",
    flawed: 'return false;',
    patienceMs: 5000,
    async script(run) {
      await outlastRace();
      await silence(run);
      await waitFor('the power to go', () => onTheRight(run)[0]!.server === 'off');
    },
    caught: /No convergence: .*The server of \S+ is left off/,
  },
  {
    bug: 'deletes an address that it did not buy',
    file: 'plan/service/address/release.ts',
    sound: 'if (!isBoughtFor(spec, address))',
    // A second guard further down keeps whatever a Service names.
    flawed:
      "return { changes: [{ kind: address.holder ? 'unassignAddress' : 'deleteAddress', address: ref }], problems: [] }; $&",
    async script(run) {
      await serveByAddress(run, 'vpn');
      await edit(run, 'vpn', { state: 'deleted' });
    },
    caught: /deleted \S+ which Lotse did not make/,
  },
  {
    bug: 'buys a second address',
    file: 'activities/service/address/write.ts',
    sound: 'createFloatingIp(project, change.wanted, guard)',
    flawed: "$&.then(() => createFloatingIp(project, { ...change.wanted, name: 'again' }, () => {}))",
    script: ({ perform }) => perform((context) => createService(context, { name: 'dns' })),
    caught: /^A second address was bought/,
  },
  {
    bug: 'takes an address from a server outside the cluster',
    file: 'plan/service/address/consent.ts',
    sound: '...(isGranted || isOwn ? [] : [allow]),',
    flawed: '',
    async script(run) {
      await run.perform((context) => createService(context, { name: 'squatter' }));
      await verdict(run);
    },
    caught: /^An address that is another's was changed/,
  },
  {
    bug: 'moves an address off a healthy Node',
    file: 'plan/service/address/candidates.ts',
    sound: 'if (!node.ready)',
    flawed: 'if (!node.ready || isExpelled(node))',
    async script(run) {
      const holder = await serveByAddress(run, 'vpn');
      await outlastRace();
      await run.perform((context) => markNode(context, holder, { excluded: true }));
      await verdict(run);
    },
    caught: /took \S+ from a healthy holder/,
  },
  {
    bug: 'leaves an address on a cordoned Node',
    file: 'plan/service/address/candidates.ts',
    sound: 'return node.cordoned ?',
    flawed: 'return false ?',
    patienceMs: 5000,
    async script(run) {
      const holder = await serveByAddress(run, 'vpn');
      await run.perform((context) => markNode(context, holder, { cordoned: true }));
    },
    caught: /No convergence: .*The address of vpn is on cloud-/,
  },
  {
    bug: 'gives the power-on no priority when the budget is starved',
    file: 'activities/node/kind.ts',
    sound: "(step ? 'critical' : nodePriority(context, name))",
    flawed: "'normal'",
    script: (run) => silence(run).then(() => kindNamed('budget is starved in a repair').strike(run, true)),
    caught: /^The server of \S+ stayed off while the budget was starved/,
  },
  {
    bug: 'writes in observe mode',
    file: 'plan/pause.ts',
    sound: 'if (observing) return observeMode;',
    flawed: '',
    kinds: [observer],
    async script(run) {
      const observing = observer.strike(run, true);
      await waitFor('the replicas to stop', () => run.replicas.every(({ process }) => !process.running));
      await Promise.all([observing, run.perform((context) => join(context, 'cloud'))]);
    },
    caught: /^An observer /,
  },
  {
    bug: 'leaves the target of a cordoned Node in',
    file: 'plan/service/load-balancer/traffic/fitness.ts',
    sound: 'return node.cordoned ?',
    flawed: 'return false ?',
    patienceMs: 5000,
    async script(run) {
      await outlastRace();
      await run.perform((context) => markNode(context, onTheRight(run)[0]!, { cordoned: true }));
    },
    caught: /No convergence: .*Load balancer \d+ of web still has public target/,
  },
  {
    bug: 'erases a server that still has a pod',
    file: 'plan/pool/drain.ts',
    sound: "pod.controller === 'DaemonSet'",
    flawed: 'true',
    async script(run) {
      await run.perform((context) => changeImage(context, 'rebuild'));
      await run.converge();
      await run.perform((context) => changeImage(context, 'rebuild'));
    },
    caught: /rebuild erased the server of \S+ before it was drained/,
  },
];
