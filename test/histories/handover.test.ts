// What the migration reads from the recorded runs of each release, wherever an upgrade may stop them.
import { historyFromJSON } from '@temporalio/common/proto-utils';
import { describe, expect, test } from 'vitest';
import { backOffOf, receiptsOf, unsealedFactsOf, type HistoryEvent } from '../../worker/handover.js';
import { recordings } from './recordings.js';

const eventsOf = (file: string): HistoryEvent[] =>
  historyFromJSON(JSON.parse(recordings.find((one) => one.file === `${file}.json`)!.text)).events!;

/** What `read` gives after each event, without repeats. */
function story(file: string, read: (events: HistoryEvent[]) => unknown) {
  const events = eventsOf(file);
  const all = events.map((_, index) => JSON.stringify(read(events.slice(0, index + 1)) ?? null));
  return all.filter((one, index) => one !== all[index - 1]).map((one) => JSON.parse(one));
}

describe.for(['0.1.0', '0.2.0'])('a run of %s', (release) => {
  test("hands over its Node's pod range from the first report until the Node is cleaned up", () => {
    const ranges = (events: HistoryEvent[]) =>
      (unsealedFactsOf(events).initializeNode as { podRanges: string[] } | undefined)?.podRanges;
    expect(story(`${release}/node-cloud-1`, ranges)).toEqual([null, ['10.244.100.0/24']]);
    expect(story(`${release}/node-cloud-3`, ranges)).toEqual([['10.244.100.0/24']]);
  });

  test.for([
    ['node-cloud-1', 'FailedToCreateRoute'],
    ['service-default-web-1', 'SyncLoadBalancerFailed'],
    ['sweep-1', 'ActivityFailed'],
  ])('of %s hands over the wait after %s while its timer runs', ([name, reason]) => {
    const [before, backOff, after, ...rest] = story(`${release}/${name}`, backOffOf);
    expect([before, after, rest]).toEqual([null, null, []]);
    expect(backOff).toMatchObject({ schedule: { is: 'backingOff' }, failures: 1 });
    expect(backOff.problems.at(-1)).toMatchObject({ severity: 'failed', reason });
    expect(backOff.schedule.until - backOff.schedule.since).toBe(1000);
  });

  test('hands over no other wait, for a look finds those', () => {
    for (const name of ['robot-1', 'node-cloud-2']) expect(story(`${release}/${name}`, backOffOf)).toEqual([null]);
  });
});

test('a run of 0.2.0 hands over a server that is off, and a create that is under way, for as long as they are', () => {
  const off = story('0.2.0/node-hung-1', (events) => unsealedFactsOf(events).repairNode);
  expect(off).toEqual([null, { switchedOff: { uid: expect.any(String), providerId: expect.any(String) } }, null]);
  const creates = story('0.2.0/service-default-web-1', (events) => unsealedFactsOf(events).syncLoadBalancer);
  expect([creates[0], creates[1], creates.at(-1)]).toMatchObject([null, { pendingCreates: [{}] }, null]);
});

test('a run of 0.3.0 hands over its receipts', () => {
  const receipts = story('0.3.0/node-cloud-1', receiptsOf);
  expect([receipts[0], receipts.at(-1)]).toMatchObject([{}, { initializeNode: { facts: { podRanges: ['10.244.100.0/24'] } } }]);
});

test('a history of no known shape hands over nothing', () => {
  const input = { payloads: [{ metadata: { encoding: Buffer.from('binary/encrypted') }, data: Buffer.from('?') }] };
  const events = [{ workflowExecutionStartedEventAttributes: { input } }, { timerStartedEventAttributes: {} }];
  expect([receiptsOf(events), unsealedFactsOf(events), backOffOf(events, { status: 7 })]).toEqual([{}, {}, undefined]);
});
