import { condition, continueAsNew, defineQuery, defineUpdate, setHandler } from '@temporalio/workflow';
import type { RobotRequest } from '../activities/call-robot.js';
import type { Hold, RobotQuestion, RobotReply, RobotSnapshot } from '../activities/robot-view.js';
import { activities, callRobot } from './activities.js';
import { newLoop, runLoop, type LoopState, type Occasion, type Outcome } from './loop.js';

const snapshotQuery = defineQuery<RobotSnapshot>('snapshot');
const askUpdate = defineUpdate<RobotReply, [RobotQuestion]>('ask');

export interface RobotState extends RobotSnapshot {
  loop: LoopState;
  /** Every server that the current credentials have shown. */
  seen: number[];
  nextListAt: number;
  /** Nodes have yet to learn that the list has changed or come back. */
  hasNews: boolean;
  isOff?: boolean;
}

/** `robot` is the only caller of Robot. It keeps the server list, and the time before which no call may go out. */
export async function robot(
  state: RobotState = { loop: newLoop(), listedAt: 0, seen: [], nextListAt: 0, hasNews: false },
): Promise<void> {
  let isCalling = false;
  const inTurn = async <T>(work: () => Promise<T>): Promise<T> => {
    while (isCalling) await condition(() => !isCalling);
    isCalling = true;
    return work().finally(() => (isCalling = false));
  };

  setHandler(snapshotQuery, () => {
    const { credentials, servers, listedAt, hold } = state;
    return { credentials, servers, listedAt, hold };
  });
  setHandler(askUpdate, (question) => inTurn(() => answer(state, question)));
  if (!(await runLoop(state.loop, (occasion) => inTurn(() => pass(state, occasion)))))
    await continueAsNew<typeof robot>(state);
}

async function answer(state: RobotState, question: RobotQuestion): Promise<RobotReply> {
  if (question.kind === 'list' && state.servers && state.listedAt >= question.since)
    return { kind: 'list', servers: state.servers };
  if (state.hold && state.hold.until > Date.now()) return { kind: 'unknown', wait: state.hold };
  const reply = await call(state, { call: question.kind === 'list' ? { kind: 'list' } : question, routine: false });
  // The loop shows a new hold and waits it out, or tells the Nodes of a new list.
  if (state.hold ?? state.hasNews) state.loop.woken = true;
  return reply;
}

async function pass(state: RobotState, { changed, fresh }: Occasion): Promise<Outcome> {
  // During a hold the activity calls nobody. It only finds out whether new credentials have lifted it.
  const isDue = changed || state.hold !== undefined || Date.now() >= state.nextListAt;
  const reply = isDue ? await call(state, { call: { kind: 'list' }, routine: !fresh }) : undefined;
  if (state.isOff) return { changes: [], problems: [], absent: true };

  const changes = state.hasNews ? [`list ${state.servers?.length} servers`] : [];
  if (state.hasNews) await activities.wakeRobotUsers();
  state.hasNews = false;
  if (reply?.kind !== 'unknown') return { changes, problems: [], nextAt: state.nextListAt };
  const { cause, until } = reply.wait;
  return { changes, problems: [{ severity: 'waiting', reason: 'RobotBackoff', message: cause, retryAt: until }] };
}

async function call(state: RobotState, request: Omit<RobotRequest, 'hold'>): Promise<RobotReply> {
  const result = await callRobot({ ...request, hold: state.hold });
  const unknown = (wait?: Hold): RobotReply => ({
    kind: 'unknown',
    wait: wait ?? { cause: 'Robot is off', until: Date.now() + 60_000 },
  });
  state.isOff = !result;
  if (!result) return unknown();

  const { credentials, calledAt, answer } = result;
  if (credentials !== state.credentials)
    Object.assign(state, { credentials, servers: undefined, listedAt: 0, nextListAt: 0, seen: [] });
  if (answer && state.hold) state.hasNews = true;
  state.hold = result.held ? result.wait : undefined;
  if (!answer) return unknown(result.wait);
  if (answer.kind === 'gone') return { kind: 'gone', seen: state.seen };
  if (answer.kind === 'list') {
    state.hasNews ||= JSON.stringify(answer.servers) !== JSON.stringify(state.servers);
    state.seen = [...new Set([...state.seen, ...answer.servers.map(({ number }) => number)])];
    Object.assign(state, { servers: answer.servers, listedAt: calledAt, nextListAt: calledAt + result.listInterval });
  }
  return answer;
}
