import { pino } from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import type { Context } from '../../activities/context.js';
import { pausesOf, watchPauses } from '../../activities/pause.js';
import { KubeError } from '../../kube/api.js';

test.each([403, 500])(
  'Lotse starts its work, holding nothing back, if the list of pods ends in %i',
  async (status) => {
    const store = { all: [], get: vi.fn(), onChange: vi.fn(), refresh: vi.fn(), watch: vi.fn() };
    const api = { list: () => Promise.reject(new KubeError('refused', status)) };
    const cluster = { api, nodes: store, services: store, kubeSystem: store };
    const context = { cluster, controllers: {}, log: pino({ enabled: false }) } as unknown as Context;
    const stop = new AbortController();
    onTestFinished(() => stop.abort());
    await watchPauses(context, undefined, stop.signal);
    expect(pausesOf(context).hccmPod).toBeUndefined();
  },
  20_000,
);
