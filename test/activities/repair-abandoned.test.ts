import { expect, it } from 'vitest';
import { clearAbandoned } from '../../activities/repair/abandoned.js';
import { abandoned } from '../../activities/repair/metrics.js';

it("a sweep ends the alarm for a deleted Node's server once that runs or is gone", () => {
  const servers: Record<number, unknown> = { 1: { status: 'off' }, 2: { status: 'running' }, 3: 'gone' };
  for (const id of [1, 2, 3]) abandoned.set(`node-${id}`, `hcloud://${id}`);
  clearAbandoned({
    cluster: { nodes: new Map() },
    project: () => ({ servers: { peek: (id: number) => servers[id] } }),
  } as never);
  expect([...abandoned.keys()]).toEqual(['node-1']);
});
