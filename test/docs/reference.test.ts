import { expect, test } from 'vitest';
import { annotationsPage, configurationPage } from '../../scripts/reference-docs.js';

test('the configuration page matches the declared settings', async () => {
  await expect(await configurationPage()).toMatchFileSnapshot('../../docs/configuration.md');
});

test('the annotations page matches the declared annotations', async () => {
  await expect(await annotationsPage()).toMatchFileSnapshot('../../docs/annotations.md');
});
