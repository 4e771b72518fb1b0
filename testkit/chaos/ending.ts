// The checks that follow the last fault: Lotse converges, falls silent, and has every write on record.
import { setTimeout as sleep } from 'node:timers/promises';
import { waitFor } from '../stack/index.js';
import type { Checker } from './checker.js';
import { differences } from './convergence/index.js';
import { workflowsRun } from './faults/fault.js';
import { mayBeDrained } from './intent.js';
import type { OperationContext } from './operations/operation.js';
import { leaderOf, type Replica } from './replicas.js';
import { serversOfPool } from './rules/pools.js';
import { describe } from './rules/rule.js';
import { PATIENCE_MS } from './settings.js';

/** A change was undone, a certificate was not issued, or somebody else keeps moving an address. */
const ASKS_FOR_RESYNC = /was undone|could not issue|keeps moving/;

const POOL_WORKFLOW = 'pool/workers';

interface PoolStatus {
  problems: { reason: string; message: string }[];
}

export class Ending {
  constructor(
    private readonly checker: Checker,
    private readonly replicas: Replica[],
    private readonly resync: OperationContext['resync'],
    private readonly goesOn: () => boolean,
  ) {}

  /** How long it took. Undefined if the run was ended first. */
  async converge(patienceMs = PATIENCE_MS): Promise<number | undefined> {
    const { checker } = this;
    const startedAt = Date.now();
    for (let round = 1; this.goesOn(); round++) {
      const left = await differences(checker, await leaderOf(this.replicas));
      if (left.length === 0) return Date.now() - startedAt;
      if (Date.now() - startedAt > patienceMs) throw new Error(`No convergence: ${left.join('; ')}`);
      if (round % 20 === 0) checker.note(`Waiting: ${JSON.stringify(left)}`);
      if (round % 8 === 0) await Promise.all([this.resyncThoseThatAsk(), this.helpPool()]);
      await sleep(250);
    }
    return undefined;
  }

  /** Once a second sweep begins, the first has ended and woken whatever it would. */
  async expectSilence(): Promise<void> {
    const { stack, intent, report } = this.checker;
    const { log } = stack.sim;
    const since = Date.now();
    const sweeps = (): number =>
      log.requests({
        path: '/servers',
        when: ({ time, query }) => time > since && query.sort !== undefined && query.page?.[0] === '1',
      }).length;
    await waitFor('two sweeps', () => !this.goesOn() || sweeps() >= 2, { timeoutMs: PATIENCE_MS });
    if (!this.goesOn()) return;
    const seen = new Set<string>();
    for (const write of log.effects({ when: ({ time }) => time > since })) {
      // Convergence leaves it open whether a Node that cannot serve is a target, so Lotse may settle that once more.
      const member = intent.memberBehind(write.body ?? {});
      const isOpen = member && !member.pool && intent.exposed.some((exposure) => mayBeDrained(member, exposure));
      const key = `${write.path} ${member?.name}`;
      if (!isOpen || seen.has(key)) report(`Lotse went on writing after it had converged: ${describe(write)}`);
      seen.add(key);
    }
  }

  async auditHistory(embedded = false): Promise<void> {
    const { checker, replicas } = this;
    const { history } = checker;
    const read = async (): Promise<void> => history.take(await (await leaderOf(replicas)).history());
    if (!this.goesOn()) return;
    await read();
    // An activity that lost its worker goes on record when it is tried again, which only its own Temporal can do.
    if (embedded && replicas.length > 1 && !history.isWhole) {
      await (await leaderOf(replicas)).handOver(replicas);
      await workflowsRun(checker);
    }
    for (let readings = 0; readings < 3 && !history.isWhole; readings++) {
      await sleep(2000);
      await read();
    }
    history.audit();
  }

  /** Does what the pool's status asks a person to do. Only a server with a bad image may be left without a Node. */
  private async helpPool(): Promise<void> {
    const { stack, intent } = this.checker;
    const leader = await leaderOf(this.replicas);
    const status = await leader
      .askTemporal((client) => client.workflow.getHandle(POOL_WORKFLOW).query<PoolStatus>('status'))
      .catch(() => undefined);
    const problems = status?.problems ?? [];
    if (problems.some(({ reason }) => reason === 'ServerWithoutNode')) {
      for (const { id, image } of serversOfPool(this.checker))
        if (image && intent.pool.badImages.has(image.id)) stack.sim.servers.remove(id);
    }
    if (problems.some(({ message }) => message.includes('lotse resync'))) await this.resync(POOL_WORKFLOW);
  }

  /** Any other resync could hide a workflow that has lost its way. */
  private async resyncThoseThatAsk(): Promise<void> {
    for (const { metadata, status } of await this.checker.stack.kube.listServices()) {
      if (status?.conditions?.some(({ message }) => ASKS_FOR_RESYNC.test(message)))
        await this.resync(`service/default/${metadata?.name}`);
    }
  }
}
