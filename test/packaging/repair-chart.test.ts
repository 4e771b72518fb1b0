import type { V1Deployment } from '@kubernetes/client-node';
import { expect, it } from 'vitest';
import { renderChart } from '../../testkit/stack/chart.js';

it.for([
  [{}, false],
  [{ env: { LOTSE_FENCE: { value: 'false' } }, repair: { after: '1h' } }, false],
  [{ fence: { enabled: true } }, true],
  [{ env: { LOTSE_REPAIR: 'True' } }, true],
] as const)('with %j, the right to list pods and VolumeAttachments is %s', async ([values, isGranted]) => {
  expect(JSON.stringify(await renderChart(values)).includes('volumeattachments')).toBe(isGranted);
});

it('gives fencing and repair their variables', async () => {
  const values = { fence: { enabled: true, after: '2m' }, repair: { enabled: true, after: '1h', timeout: '15m' } };
  const workload = (await renderChart(values)).find(({ kind }) => kind === 'Deployment') as V1Deployment;
  expect(workload.spec!.template.spec!.containers[0]!.env).toEqual(
    expect.arrayContaining([
      { name: 'LOTSE_FENCE', value: 'true' },
      { name: 'LOTSE_FENCE_AFTER', value: '2m' },
      { name: 'LOTSE_REPAIR', value: 'true' },
      { name: 'LOTSE_REPAIR_AFTER', value: '1h' },
      { name: 'LOTSE_REPAIR_TIMEOUT', value: '15m' },
      { name: 'NODE_NAME', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } },
    ]),
  );
});
