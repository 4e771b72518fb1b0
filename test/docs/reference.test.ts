import { expect, test } from 'vitest';
import {
  annotationsPage,
  chartValuesPage,
  commandsPage,
  configurationPage,
  metricsPage,
} from '../../scripts/reference-docs.js';

test.each([
  ['configuration.md', configurationPage],
  ['annotations.md', annotationsPage],
  ['chart-values.md', chartValuesPage],
  ['commands.md', commandsPage],
  ['metrics.md', metricsPage],
])('%s matches the declarations in the source', async (name, generate) => {
  await expect(await generate()).toMatchFileSnapshot(`../../docs/${name}`);
});
