import { readdirSync, readFileSync } from 'node:fs';
import { beforeAll, expect, it } from 'vitest';
import { parse } from 'yaml';
import { helm } from '../../testkit/stack/chart.js';
import { joinGuideNodes, guideSettings } from '../../testkit/guides/cluster.js';
import { reaches } from '../support/observe.js';
import { useStack } from '../support/use-stack.js';

const read = (path: string) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');
const filesIn = (path: string) => readdirSync(new URL(`../../${path}`, import.meta.url));
const examples = filesIn('examples').filter((name) => name.endsWith('.yaml'));
const isValues = (name: string) => name.endsWith('values.yaml');
const withServices = examples.filter((name) => /^kind: Service$/m.test(read(`examples/${name}`)));

const stack = useStack({ lotse: guideSettings });

beforeAll(async () => {
  await stack.lotse.start();
  await joinGuideNodes(stack, { withRobot: true });
});

it.each(withServices)('serves the Services of %s without a Warning', async (name) => {
  const objects = await stack.kube.apply(read(`examples/${name}`));
  const services = objects.filter(({ kind }) => kind === 'Service').map(({ metadata }) => metadata!.name!);
  expect(services).not.toEqual([]);

  for (const service of services) {
    const conditions = async () => (await stack.kube.getService(service))?.status?.conditions;
    await expect.poll(conditions).toContainEqual(expect.objectContaining({ type: 'lotse/Served', status: 'True' }));
    expect((await reaches(stack, `service/default/${service}`)).problems).toEqual([]);
    expect((await stack.kube.getService(service))?.status?.loadBalancer?.ingress).not.toEqual([]);
    expect((await stack.kube.events('Service', service)).filter(({ type }) => type === 'Warning')).toEqual([]);
  }
});

it.each(examples.filter(isValues))('the API server takes the chart with %s', async (name) => {
  const values = { ...parse(read('examples/values.yaml')), ...parse(read(`examples/${name}`)) };
  const applied = await stack.kube.apply(await helm(['template', 'lotse'], values), { dryRun: true });
  expect(applied.map(({ kind }) => kind)).toContain('Deployment');
});

it.each(examples)('a guide shows %s as it is', (name) => {
  const guides = filesIn('docs/guides').map((page) => read(`docs/guides/${page}`));
  expect(guides.filter((guide) => guide.includes(`\`\`\`yaml\n${read(`examples/${name}`)}\`\`\``))).not.toEqual([]);
});
