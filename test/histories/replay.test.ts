// Runs of the present format go on through an upgrade, so they must replay. See CONTRIBUTING.md.
import { fileURLToPath } from 'node:url';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { expect, test } from 'vitest';
import { RUN_FORMAT } from '../../lib/workflow-ids.js';
import * as workflows from '../../workflows/index.js';
import { recordings as all } from './recordings.js';

Runtime.install({ logger: new DefaultLogger('ERROR'), telemetryOptions: { logging: { filter: 'ERROR' } } });
const workflowBundle = { codePath: fileURLToPath(new URL('../../dist/workflow-bundle.js', import.meta.url)) };

const recordings = all.filter(({ format }) => format === RUN_FORMAT);

/** The error of each that does not replay. */
async function replay(chosen: typeof recordings) {
  const histories = chosen.map(({ workflowId, text }) => ({ workflowId, history: JSON.parse(text) }));
  const errors: (string | undefined)[] = [];
  for await (const { error } of Worker.runReplayHistories({ workflowBundle }, histories)) errors.push(error && String(error));
  expect(errors).toHaveLength(chosen.length);
  return chosen.flatMap(({ file }, index) => (errors[index] ? `${file}: ${errors[index]}` : []));
}

test.for(Object.keys(workflows))('the %s workflow has a recorded history that continues as new', (type) => {
  const texts = recordings.filter((one) => one.type === type).map(({ text }) => text);
  expect(texts.some((text) => text.includes('workflowExecutionContinuedAsNewEventAttributes'))).toBe(true);
});

test('every history of the present format replays', async () => {
  expect(await replay(recordings)).toEqual([]);
});

test('a history in which another activity ran does not replay', async () => {
  const recording = recordings.find(({ text }) => text.includes('"initializeNode"'))!;
  const altered = { ...recording, text: recording.text.replace('"name":"initializeNode"', '"name":"another"') };
  expect(await replay([altered])).toEqual([expect.stringContaining('DeterminismViolationError')]);
});
