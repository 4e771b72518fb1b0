import { expect, it } from 'vitest';
import { renderChart } from '../../testkit/stack/chart.js';

it('sets the variables for `addresses`, and lets Lotse read only the announcer that is named', async () => {
  const objects = await renderChart({ addresses: { namespaces: ['edge', 'mail'], metallbNamespace: 'lb' } });
  const deployment = JSON.stringify(objects.find(({ kind }) => kind === 'Deployment'));
  expect(deployment).toContain('{"name":"LOTSE_ADDRESS_NAMESPACES","value":"edge,mail"}');
  expect(deployment).toContain('{"name":"LOTSE_METALLB_NAMESPACE","value":"lb"}');
  expect(
    objects.filter(({ kind, metadata }) => kind === 'Role' && /-(metallb|cilium)$/.test(metadata!.name!)),
  ).toMatchObject([
    { metadata: { namespace: 'lb' }, rules: [{ resources: ['servicel2statuses'], verbs: ['list', 'watch'] }] },
  ]);
});
